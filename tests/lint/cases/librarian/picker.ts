import type { StructuredTool } from "@langchain/core/tools";
import type { VectorStore } from "@langchain/core/vectorstores";

export async function pick(index: VectorStore, all: StructuredTool[], query: string) {
  const near = await index.similaritySearch(query, 4);
  return all.filter((t) => near.some((doc) => doc.metadata.name === t.name));
}
