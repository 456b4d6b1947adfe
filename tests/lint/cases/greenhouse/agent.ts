import { generateText, stepCountIs, type ModelMessage } from "ai";

import { tools } from "./tools";

export const ask = (messages: ModelMessage[]) =>
  generateText({
    model: "openai/gpt-4.1",
    system: "You look after a greenhouse. Check the clock before advising on watering.",
    tools,
    stopWhen: stepCountIs(6),
    messages,
  });
