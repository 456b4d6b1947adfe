from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_openai import ChatOpenAI

layout = ChatPromptTemplate.from_messages(
    [
        ("system", "Answer from the staff handbook.\n\n{excerpts}\n\nCite section numbers."),
        MessagesPlaceholder("earlier"),
        ("human", "{question}"),
    ]
)
chain = layout | ChatOpenAI(model="gpt-4.1-mini")


def ask(store, question, earlier):
    found = store.similarity_search(question, k=5)
    excerpts = "\n---\n".join(d.page_content for d in found)
    return chain.invoke({"excerpts": excerpts, "earlier": earlier, "question": question})
