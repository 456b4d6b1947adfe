import { openai } from "@ai-sdk/openai";
import { convertToModelMessages, streamText, type UIMessage } from "ai";

export const maxDuration = 30;

const persona = (when = new Date()) =>
  [
    "You help commuters plan train journeys.",
    `Station clock: ${when.toLocaleTimeString("en-GB")}`,
    "Prefer direct trains. Mention step-free access when it is known.",
  ].join("\n");

export async function POST(req: Request) {
  const { messages }: { messages: UIMessage[] } = await req.json();
  const result = streamText({
    model: openai("gpt-4.1"),
    system: persona(),
    messages: await convertToModelMessages(messages),
  });
  return result.toUIMessageStreamResponse();
}
