import { anthropic } from "@ai-sdk/anthropic";
import { streamText, type ModelMessage } from "ai";

import { platformBlock, repoBlock } from "./env";

const RULES = "You are a terminal coding agent. Ask before deleting files.";

export function turn(cwd: string, messages: ModelMessage[]) {
  return streamText({
    model: anthropic("claude-sonnet-4-5"),
    system: [RULES, platformBlock(), repoBlock(cwd)].join("\n"),
    messages,
    providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } },
  });
}
