import { randomUUID as newId } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const playbook = readFileSync(new URL("./playbook.md", import.meta.url), "utf8");

export async function forward(messages, key) {
  const system = [{ type: "text", text: playbook, cache_control: { type: "ephemeral" } }];
  const ref = newId();
  for (let attempt = 1; attempt <= 3; attempt++) {
    console.debug(`${new Date().toISOString()} attempt ${attempt} system prompt: ${playbook}`);
    const res = await fetch("https://api.anthropic.com/v1/messages", {
      method: "POST",
      headers: { "x-api-key": key, "anthropic-version": "2023-06-01", "x-trace": ref },
      body: JSON.stringify({ model: "claude-sonnet-4-5", max_tokens: 800, system, messages }),
    });
    if (res.ok) return res.json();
    await sleep(500 * attempt + Math.random() * 200);
  }
  throw new Error(`request ${ref} failed`);
}
