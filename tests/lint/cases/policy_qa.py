from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_openai import ChatOpenAI

layout = ChatPromptTemplate.from_messages(
    [
        ("system", "Answer from the handbook excerpts you are given. Cite section numbers."),
        MessagesPlaceholder("earlier"),
        ("human", "{excerpts}\n\n{question}"),
    ]
)
chain = layout | ChatOpenAI(model="gpt-4.1-mini")


def ask(store, question, earlier):
    found = store.similarity_search(question, k=5)
    excerpts = "\n---\n".join(d.page_content for d in found)
    sent = layout.invoke({"excerpts": excerpts, "earlier": earlier, "question": question})
    reply = chain.last.invoke(sent)
    earlier.extend([sent.to_messages()[-1], reply])
    return reply
