import asyncio
from operator import itemgetter

from anthropic import AsyncAnthropic

llm = AsyncAnthropic()


async def discover(servers):
    specs = []
    for pending in asyncio.as_completed([s.list_tools() for s in servers]):
        listing = await pending
        for t in listing.tools:
            specs.append({"name": t.name, "input_schema": t.inputSchema})
    return sorted(specs, key=itemgetter("name"))


async def turn(servers, messages):
    return await llm.messages.create(
        model="claude-sonnet-4-5",
        max_tokens=2000,
        cache_control={"type": "ephemeral"},
        tools=await discover(servers),
        messages=messages,
    )
