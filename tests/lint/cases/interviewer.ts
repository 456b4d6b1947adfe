import OpenAI from "openai";

export class Interviewer {
  #spent = 0;
  private readonly items: OpenAI.Responses.ResponseInputItem[] = [];

  constructor(private readonly sdk = new OpenAI()) {}

  private get brief(): string {
    let s = "You run a practice job interview.\n";
    s += `Tokens spent so far: ${this.#spent}.\n`;
    s += "Ask one thing at a time and wrap up before fifty thousand.";
    return s;
  }

  async hear(answer: string) {
    this.items.push({ role: "user", content: answer });
    const r = await this.sdk.responses.create({
      model: "gpt-5",
      instructions: this.brief,
      input: this.items,
    });
    this.#spent += r.usage?.total_tokens ?? 0;
    this.items.push({ role: "assistant", content: r.output_text });
    return r.output_text;
  }
}
