import { randomUUID as newId } from "node:crypto";
import { readFileSync } from "node:fs";

const playbook = readFileSync(new URL("./playbook.md", import.meta.url), "utf8");

export async function forward(messages, key) {
  const system = [{ type: "text", text: playbook, cache_control: { type: "ephemeral" } }];
  const ref = newId();
  system.unshift({ type: "text", text: "ref=" + ref });

  const res = await fetch("https://api.anthropic.com/v1/messages", {
    method: "POST",
    headers: { "x-api-key": key, "anthropic-version": "2023-06-01" },
    body: JSON.stringify({ model: "claude-sonnet-4-5", max_tokens: 800, system, messages }),
  });
  return res.json();
}
