import { openai } from "@ai-sdk/openai";
import { generateText, type ModelMessage } from "ai";

const persona = () =>
  [
    "You help travellers plan ferry crossings.",
    "Each message starts with the harbour clock.",
    "Prefer direct sailings. Mention vehicle limits when they are known.",
  ].join("\n");

export async function next(thread: ModelMessage[], text: string, when = new Date()) {
  thread.push({ role: "user", content: `${when.toLocaleTimeString("en-GB")} ${text}` });
  const result = await generateText({
    model: openai("gpt-4.1"),
    system: persona(),
    messages: thread,
  });
  thread.push(...result.response.messages);
  return result.text;
}
