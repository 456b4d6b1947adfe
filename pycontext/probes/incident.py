"""The built-in transcript: an on-call agent works through a made-up outage."""

import random
from collections.abc import Callable, Iterator

from pycontext.shapes import CHAT, Message, Request
from pycontext.shapes.chat import write_exchange
from pycontext.shapes.shape import Call

SYSTEM = (
    "You are the on-call assistant of an online shop. You help an engineer to find the cause of an "
    "incident and to end it. Use the tools to look things up, answer briefly, and keep to any rule "
    "that the engineer gives you."
)
PARAMETERS = {
    "service": "The service, as the catalogue spells it.",
    "query": "What to look for. Words are joined with AND.",
    "name": "Its exact name.",
    "text": "The text, in Markdown.",
}
TOOLS = {
    "search_logs": ("Searches a service's logs. The newest lines come last.", "service", "query"),
    "get_metric": ("Reads one metric. There is a point for each minute.", "service", "name"),
    "list_deployments": ("Lists a service's releases. Failed ones are included.", "service"),
    "list_pods": ("Lists a service's pods. It gives their state and memory.", "service"),
    "get_trace": ("Fetches the slowest recent trace. Spans are in order.", "service"),
    "slow_queries": ("Lists the slowest statements. Literals are hidden.", "service"),
    "get_config": ("Reads the live settings. Secrets are left out.", "service"),
    "restart_service": ("Restarts every pod in turn. Open requests may fail.", "service"),
    "scale_service": ("Applies a scaling profile. It takes a few minutes.", "service", "name"),
    "page_team": ("Pages another team. Use it only for an outage.", "name", "text"),
    "post_status": ("Posts to the public status page. Customers read it.", "text"),
    "open_ticket": ("Opens a ticket for later work. It returns the number.", "name", "text"),
}
# What the engineer says, the calls that follow, and the answer.
SCRIPT = """
Checkout has been failing for some customers since 09:10. Alert 4417 just fired.
> I will start with the error rate and the logs of checkout.

How bad is it?
get_metric checkout error_rate
> The error rate has climbed for several minutes and is still rising.

What do the errors say?
search_logs checkout timeout
> Most are timeouts while waiting for a database connection.

Did we ship anything this morning?
list_deployments checkout
list_deployments payments
> Both checkout and payments had a release shortly before the errors began.

Support has 2308 customers waiting in the queue, so they want updates often.
> I will keep each finding short enough to pass on.

Are the pods healthy?
list_pods checkout
> They are running, though a few have restarted and memory is high.

Show me where a slow request spends its time.
get_trace checkout
> Nearly all of it goes to the spans that wait for the database.

Is payments seeing the same thing?
search_logs payments error
get_metric payments latency_ms
> Payments is slow too, but only on calls that come from checkout.

So it is probably not the card processor.
> Agreed. The evidence points at the orders database.

What is the database doing?
slow_queries orders-db
> A scan of the orders table is far slower than anything else.

How many connections are open?
get_metric orders-db connections
> They rose with the errors and are now close to the limit.

Did the pool settings change?
get_config checkout
> The pool is small, and a retry setting multiplies the load on it.

Finance has opened case 9162 about double charges. Could retries cause that?
search_logs payments duplicate
> The duplicates were rejected, so nobody seems to have been charged twice.

The database team is adding the missing index now.
> Good. I will watch the latency while it builds.

Any change yet?
get_metric orders-db latency_ms
search_logs checkout pool
> Latency is still high, but fewer requests are timing out.

Check the pods once more.
list_pods checkout
> There are no new restarts.

The index is in. How does checkout look?
search_logs checkout completed
> Orders are going through again.

Is the backlog clearing?
get_metric checkout queued_orders
> Orders are being worked off, though new ones keep coming.

Do we need to roll the release back?
> Not now. It exposed the slow query, and the index has fixed that.

What should go in the review?
> The missing index, the small pool, and retries without a pause.

Thanks. We will stay on the call for a while.
> I am here if anything changes.
"""
EVENTS = (
    "ERROR timeout after {n} ms waiting for a connection",
    "WARN pool exhausted, {m} requests queued",
    "INFO order {n} completed in {m} ms",
    "WARN retrying order {n}, duplicate key rejected",
    "ERROR upstream returned 503 for cart {n}",
)
STATEMENTS = (
    "SELECT * FROM orders WHERE customer = ?",
    "UPDATE carts SET total = ? WHERE id = ?",
    "INSERT INTO payments VALUES (?, ?, ?)",
)
SETTINGS = ("pool.size", "pool.wait_ms", "retry.attempts", "http.timeout_ms", "cache.ttl_s")
SPANS = ("db.acquire", "db.query", "cart.load", "payments.charge", "stock.reserve")
LINES: dict[str, Callable[[random.Random, int], str]] = {
    "search_logs": lambda rng, row: (
        f"09:{12 + row:02}:{rng.randrange(60):02} "
        + rng.choice(EVENTS).format(n=rng.randrange(1000, 9999), m=rng.randrange(20, 900))
    ),
    "get_metric": lambda rng, row: f"09:{5 + row:02} {(2 + row) * rng.uniform(3, 4):.1f}",
    "list_deployments": lambda rng, row: (
        f"v2.{80 - row}.0 {'today' if not row else f'{row} days ago'} "
        f"{rng.choice(['succeeded', 'succeeded', 'rolled back'])} commit {rng.getrandbits(28):07x}"
    ),
    "list_pods": lambda rng, _: (
        f"checkout-{rng.getrandbits(20):05x} Running restarts={rng.randrange(3)} "
        f"memory={rng.randrange(600, 990)}Mi"
    ),
    "get_trace": lambda rng, row: (
        f"{'  ' * (row % 3)}{rng.choice(SPANS)} {rng.randrange(4, 4000)} ms"
    ),
    "slow_queries": lambda rng, row: (
        f"{9000 // (row + 1) + rng.randrange(99)} ms {STATEMENTS[row % 3]}"
    ),
    "get_config": lambda rng, row: (
        f"zone{row // 5}.{SETTINGS[row % 5]} = {rng.choice([5, 10, 30, 500])}"
    ),
}
MOST_LINES = 30


def write_incident(lines: int, seed: int) -> Request:
    """38 turns, or 40 with the planted ones. Every tool result has `lines` lines."""
    tools = []
    for name, (description, *parameters) in TOOLS.items():
        properties = {key: {"type": "string", "description": PARAMETERS[key]} for key in parameters}
        schema = {"type": "object", "properties": properties, "required": parameters}
        tools.append(CHAT.define_tool(name, description, schema))
    messages = [{"role": "system", "content": SYSTEM}, *_messages(lines, random.Random(seed))]
    return {"messages": messages, "tools": tools}


def _messages(lines: int, rng: random.Random) -> Iterator[Message]:
    for number, line in enumerate(filter(None, SCRIPT.splitlines())):
        name, *values = line.split()
        if name not in TOOLS:
            yield {
                "role": "assistant" if name == ">" else "user",
                "content": line.removeprefix("> "),
            }
            continue
        call = Call(f"call{number:05}", name, dict(zip(TOOLS[name][1:], values, strict=True)))
        yield from write_exchange(call, "\n".join(LINES[name](rng, row) for row in range(lines)))
