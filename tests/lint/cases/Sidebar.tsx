import { useState } from "react";
import type OpenAI from "openai";

type Line = { role: "user" | "assistant"; content: string };
const KEEP = 10;

export function Sidebar({ client }: { client: OpenAI }) {
  const [lines, setLines] = useState<Line[]>([]);

  async function submit(form: FormData) {
    const all: Line[] = [...lines, { role: "user", content: String(form.get("q")) }];
    const recent = all.slice(-KEEP);
    const out = await client.chat.completions.create({
      model: "gpt-4.1-mini",
      messages: [{ role: "system", content: "You explain spreadsheet formulas." }, ...recent],
    });
    setLines([...all, { role: "assistant", content: out.choices[0].message.content ?? "" }]);
  }

  return (
    <form action={submit}>
      {lines.map((l, i) => <p key={i}>{l.content}</p>)}
      <input name="q" />
    </form>
  );
}
