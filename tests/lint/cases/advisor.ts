import { ChatAnthropic } from "@langchain/anthropic";
import { HumanMessage, SystemMessage } from "@langchain/core/messages";

import { PRODUCT_GUIDE } from "./guide";

type Customer = { fullName: string; accountId: string; balance: number };

const model = new ChatAnthropic({ model: "claude-sonnet-4-5" });

export async function advise(customer: Customer, question: string) {
  const who = `Customer ${customer.fullName} (${customer.accountId}), balance ${customer.balance}.`;
  const text = who.concat("\n\nYou advise on savings products.\n", PRODUCT_GUIDE);
  const system = new SystemMessage({
    content: [{ type: "text", text, cache_control: { type: "ephemeral" } }],
  });
  return model.invoke([system, new HumanMessage(question)]);
}
