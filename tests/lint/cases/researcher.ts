import Anthropic from "@anthropic-ai/sdk";

import { execute, finish, openPage, webSearch } from "./actions";

export async function research(client: Anthropic, topic: string) {
  const messages: Anthropic.MessageParam[] = [{ role: "user", content: topic }];
  for (let step = 0; step < 12; step++) {
    const tools = step % 3 === 2 ? [openPage, finish] : [webSearch, openPage];
    const reply = await client.messages.create({
      model: "claude-sonnet-4-5",
      max_tokens: 2048,
      cache_control: { type: "ephemeral" },
      system: "You research a topic and cite every claim.",
      tools,
      messages,
    });
    if (reply.stop_reason !== "tool_use") return reply;
    messages.push({ role: "assistant", content: reply.content });
    messages.push({ role: "user", content: await execute(reply.content) });
  }
}
