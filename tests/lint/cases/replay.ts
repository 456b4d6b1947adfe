import { generateText } from "ai";
import { google } from "@ai-sdk/google";

type Turn = { role: "user" | "assistant"; content: string };

function shrink(history: Turn[]): Turn[] {
  return history.map((turn, i) =>
    i < history.length - 4 ? { ...turn, content: turn.content.slice(0, 200) } : turn,
  );
}

export async function continueChat(history: Turn[]) {
  const { text } = await generateText({
    model: google("gemini-2.5-pro"),
    system: "You review grant applications with their author.",
    messages: shrink(history),
  });
  history.push({ role: "assistant", content: text });
  return text;
}
