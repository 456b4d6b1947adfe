const { randomInt } = require("node:crypto");
const twilio = require("twilio");

const client = twilio(process.env.SMS_ACCOUNT, process.env.SMS_TOKEN);

async function sendCode(user) {
  const code = randomInt(100000, 999999);
  const instructions = `${code} is your code, issued ${new Date().toLocaleTimeString()}.
You are signing in as ${user.name}. Never share this code. Reply STOP to opt out.`;
  await client.messages.create({
    from: process.env.SMS_FROM,
    to: user.phone,
    body: instructions,
  });
  return code;
}

module.exports = { sendCode };
