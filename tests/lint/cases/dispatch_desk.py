from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI


class Planner:
    def __init__(self, goal):
        self.goal = goal
        self.todo = []
        self.llm = ChatOpenAI(model="gpt-4.1")
        self.messages = [SystemMessage("You schedule delivery vans."), HumanMessage(goal)]

    def tick(self, update):
        self.todo.append(update)
        plan = "\n".join(f"[ ] {item}" for item in self.todo)
        self.messages[1] = HumanMessage(f"{self.goal}\n\nOpen items:\n{plan}")
        self.messages.append(HumanMessage(update))
        reply = self.llm.invoke(self.messages)
        self.messages.append(reply)
        return reply.content
