import { useState } from "react";
import type OpenAI from "openai";

type Line = { id: string; at: number; role: "user" | "assistant"; content: string };

const line = (role: Line["role"], content: string): Line => ({
  id: crypto.randomUUID(),
  at: Date.now(),
  role,
  content,
});

export function Drawer({ client }: { client: OpenAI }) {
  const [messages, setMessages] = useState<Line[]>([]);

  async function submit(form: FormData) {
    const all = [...messages, line("user", String(form.get("q")))];
    const out = await client.chat.completions.create({
      model: "gpt-4.1-mini",
      messages: [
        { role: "system", content: "You explain chart options." },
        ...all.map(({ role, content }) => ({ role, content })),
      ],
    });
    setMessages([...all, line("assistant", out.choices[0].message.content ?? "")]);
  }

  return (
    <form action={submit}>
      {messages.slice(-10).map((m) => <p key={m.id}>{m.content}</p>)}
      <input name="q" />
    </form>
  );
}
