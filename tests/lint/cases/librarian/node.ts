import type { BaseMessage } from "@langchain/core/messages";
import { ChatOpenAI } from "@langchain/openai";

import { pick } from "./picker";

const llm = new ChatOpenAI({ model: "gpt-4.1" });

export const makeNode = (index: any, all: any[]) => async (state: { messages: BaseMessage[] }) => {
  const chosen = await pick(index, all, state.messages.at(-1)!.text);
  const reply = await llm.bindTools(chosen).invoke(state.messages);
  return { messages: [reply] };
};
