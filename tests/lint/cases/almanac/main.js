import OpenAI from "openai";

import * as kit from "./lib/tools.js";

export const run = (input) =>
  new OpenAI().responses.create({
    model: "gpt-5",
    instructions: "You manage a family calendar.",
    tools: kit.makeTools(),
    input,
  });
