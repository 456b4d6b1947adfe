import Anthropic from "@anthropic-ai/sdk";

type Entry = { role: "user" | "assistant"; text: string };

const anthropic = new Anthropic();

export function send(history: Entry[]) {
  const messages = history.map(({ role, text }) => ({
    role,
    content: [
      role === "user"
        ? { type: "text" as const, text, cache_control: { type: "ephemeral" as const } }
        : { type: "text" as const, text },
    ],
  }));
  return anthropic.messages.stream({
    model: "claude-sonnet-4-5",
    max_tokens: 4096,
    system: "You help with data analysis in a notebook.",
    messages,
  });
}
