sections:        # in the order in which they are sent today
  - {name: clock, changes: request, text: "It is 09:41:07 on Monday."}
  - {name: profile, changes: user, tokens: 300}
  - {name: rules, changes: never, tokens: 2500}
  - {name: passages, changes: request, tokens: 800}
  - history
traffic:
  model: claude-sonnet-4-6
  users: 10
  conversations: 40
  turns: 5
  between_turns: 30s
  between_conversations: 1m
