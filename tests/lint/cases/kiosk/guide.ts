import { readFileSync } from "node:fs";
import path from "node:path";
import Handlebars from "handlebars";
import { nanoid } from "nanoid";
import OpenAI from "openai";

const fill = Handlebars.compile(readFileSync(path.join(__dirname, "guide.hbs"), "utf8"));

export async function explain(question: string) {
  const instructions = fill({ label: nanoid(), museum: "the Maritime Museum" });
  return new OpenAI().responses.create({ model: "gpt-5-mini", instructions, input: question });
}
