import { tool } from "ai";
import { readdir } from "node:fs/promises";
import { z } from "zod";

export const tools = {
  clock: tool({
    description: "Returns the current date and time.",
    inputSchema: z.object({}),
    execute: async () => `It is now ${new Date().toString()}.`,
  }),
  logs: tool({
    description: "Lists the sensor log files.",
    inputSchema: z.object({}),
    execute: async () => (await readdir("logs")).join("\n"),
  }),
};
