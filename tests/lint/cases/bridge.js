import OpenAI from "openai";

const openai = new OpenAI();

export async function complete(connections, messages) {
  const tools = [];
  await Promise.all(
    connections.map(async (conn) => {
      const listed = await conn.listTools();
      for (const { name, description, inputSchema } of listed.tools) {
        tools.push({ type: "function", function: { name, description, parameters: inputSchema } });
      }
    }),
  );
  tools.sort((a, b) => a.function.name.localeCompare(b.function.name));
  return openai.chat.completions.create({ model: "gpt-4.1", tools, messages });
}
