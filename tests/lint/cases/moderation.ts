import Anthropic from "@anthropic-ai/sdk";

const CORE = ["spam", "harassment", "fraud"];
const EXTRA = ["fraud", "off-topic"];
const labels = new Set([...CORE, ...EXTRA]);

export function judge(client: Anthropic, post: string) {
  const system = `Sort forum posts into: ${[...labels].join(", ")}.
Answer with one label. Use "fine" when none applies.`;
  return client.messages.create({
    model: "claude-haiku-4-5",
    max_tokens: 10,
    system,
    messages: [{ role: "user", content: post }],
  });
}
