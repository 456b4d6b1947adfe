import Anthropic from "@anthropic-ai/sdk";

type Entry = { role: "user" | "assistant"; text: string };

const anthropic = new Anthropic();
const mark = { cache_control: { type: "ephemeral" as const } };

export function send(history: Entry[]) {
  const messages = history.map(({ role, text }) => ({
    role,
    content: [{ type: "text" as const, text }],
  }));
  for (const message of messages.slice(-2)) {
    Object.assign(message.content[0], mark);
  }
  return anthropic.messages.stream({
    model: "claude-sonnet-4-5",
    max_tokens: 4096,
    system: [{ type: "text", text: "You help with algebra homework.", ...mark }],
    messages,
  });
}
