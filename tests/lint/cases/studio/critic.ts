import { openai } from "@ai-sdk/openai";
import { generateText } from "ai";

import { bullets, RULES, timestamp } from "./shared";

export async function critique(brief: string) {
  const ctx = { startedAt: timestamp(), system: `You are a design critic.\n${bullets(RULES)}` };
  const { text } = await generateText({
    model: openai("gpt-4.1"),
    system: ctx.system,
    prompt: brief,
    experimental_telemetry: { isEnabled: true, metadata: { startedAt: ctx.startedAt } },
  });
  return text;
}
