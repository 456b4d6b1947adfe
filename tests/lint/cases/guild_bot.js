const { BedrockRuntimeClient, ConverseCommand } = require("@aws-sdk/client-bedrock-runtime");

const bedrock = new BedrockRuntimeClient({});
const threads = new Map();
const LIMIT = 21;

exports.onMessage = async (channel, text) => {
  const history = threads.get(channel) ?? [];
  threads.set(channel, history);
  history.push({ role: "user", content: [{ text }] });
  if (history.length > LIMIT) {
    history.splice(0, history.length - LIMIT);
  }
  const { output } = await bedrock.send(
    new ConverseCommand({
      modelId: "amazon.nova-pro-v1:0",
      system: [{ text: "You settle questions about board game rules." }],
      messages: history,
    }),
  );
  history.push(output.message);
  return output.message.content[0].text;
};
