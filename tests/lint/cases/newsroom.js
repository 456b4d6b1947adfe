const dayjs = require("dayjs");
const { GoogleGenAI } = require("@google/genai");

const ai = new GoogleGenAI({});

const DESK =
  "Edition of %DAY%.\n" +
  "You are a copy editor. Follow the house style: short sentences, " +
  "no exclamation marks, numbers under ten in words.";

module.exports = async function edit(draft) {
  const systemInstruction = DESK.replace("%DAY%", dayjs().format("YYYY-MM-DD"));
  const res = await ai.models.generateContent({
    model: "gemini-2.5-flash",
    contents: draft,
    config: { systemInstruction },
  });
  return res.text;
};
