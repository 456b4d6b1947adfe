import * as fsp from "node:fs/promises";

interface Options {
  root: string;
}

async function outline(root: string): Promise<string> {
  const entries = await fsp.readdir(root, { recursive: true });
  return entries
    .filter((e) => !e.includes("node_modules"))
    .sort()
    .map((e) => `  ${e}`)
    .join("\n");
}

export async function getSystemPrompt({ root }: Options): Promise<string> {
  const sections: string[] = ["You are a coding agent that builds small web apps."];
  sections.push(`Files in the project:\n${await outline(root)}`);
  sections.push("Read a file before you edit it. Keep each component in a file of its own.");
  return sections.join("\n\n");
}
