const OpenAI = require("openai");

const api = new OpenAI();
const HIGH = 200;
const LOW = 41;

exports.onMessage = async (history, text) => {
  history.push({ role: "user", content: text });
  if (history.length > HIGH) {
    history.splice(0, history.length - LOW);
  }
  const res = await api.chat.completions.create({
    model: "gpt-4.1",
    messages: [{ role: "system", content: "You host a book club." }].concat(history),
  });
  history.push(res.choices[0].message);
  return res.choices[0].message.content;
};
