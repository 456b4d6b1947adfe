defaults:
  model: gpt-4.1
  temperature: 0.2

agents:
  translator:
    system_prompt: |
      You translate product listings into German.
      Keep brand names and units as they are.
  trader:
    system_prompt: |
      You are a market commentary assistant.
      The time is {{ current_datetime }}.
      Describe moves without predicting them.
      Never recommend buying or selling a security.
    tools: [quotes, headlines]
