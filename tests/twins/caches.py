"""Caches as dicts and lists."""


class UnlimitedVllm:
    def __init__(self, block_size):
        self.block_size = block_size
        self.root = {}

    def serve(self, prompt, generated=()):
        """`generated` leaves out the last token sampled."""
        size, tokens = self.block_size, [*prompt, *generated]
        node, matched = self.root, 0
        for start in range(0, len(tokens) - size + 1, size):
            block = tuple(tokens[start : start + size])
            matched += block in node
            node = node.setdefault(block, {})
        return size * min(matched, (len(prompt) - 1) // size)


def common_prefix(a, b):
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


def blocks_of(tokens, size):
    """Each full block, named by the whole prefix that it ends."""
    return [tuple(tokens[:end]) for end in range(size, len(tokens) + 1, size)]


class Vllm:
    def __init__(self, block_size, capacity):
        self.block_size = block_size
        self.free = list(range(capacity // block_size))
        self.keys = {}  # In the order in which blocks got them, so the oldest copy comes first.

    def serve(self, prompt, generated=()):
        size = self.block_size
        if len(prompt) > len(self.free) * size:
            return 0
        tokens = [*prompt, *generated][: len(self.free) * size]
        table = []
        for key in blocks_of(prompt[:-1], size):
            if not (copies := [block for block, own in self.keys.items() if own == key]):
                break
            table.append(copies[0])
            self.free.remove(copies[0])
        hit = len(table)
        while len(table) * size < len(tokens):
            table.append(self.free.pop(0))
            self.keys.pop(table[-1], None)
        self.keys.update(list(zip(table, blocks_of(tokens, size), strict=False))[hit:])
        for block in reversed(table):
            self.free.insert(len(self.free) if block in self.keys else 0, block)
        return hit * size


class Sglang:
    """A node is the prefix at which it ends, and has a stamp."""

    def __init__(self, page, capacity):
        self.page, self.capacity = page, capacity // page * page
        self.stamps, self.clock = {}, 0

    def pages(self, tokens):
        return tuple(tokens[: len(tokens) // self.page * self.page])

    def start_of(self, node):
        return max((len(n) for n in self.stamps if n != node and node[: len(n)] == n), default=0)

    def stamp(self, nodes):
        self.clock += 1
        self.stamps.update(dict.fromkeys(filter(None, nodes), self.clock))

    def match(self, key):
        shared = {node: len(self.pages(key[: common_prefix(node, key)])) for node in self.stamps}
        self.stamp([node for node in self.stamps if shared[node] > self.start_of(node)])
        matched = key[: max(shared.values(), default=0)]
        if matched not in self.stamps:
            self.stamp([matched])
        return matched

    def insert(self, key):
        if self.match(key) != key:
            self.stamp([key])
        return key

    def make_room(self, needed, locked):
        while sum(len(node) - self.start_of(node) for node in self.stamps) + needed > self.capacity:
            inner = {node[:size] for node in self.stamps for size in range(len(node))}
            del self.stamps[min(self.stamps.keys() - inner - {locked}, key=self.stamps.get)]

    def serve(self, prompt, generated=()):
        if len(prompt) > self.capacity:
            return 0
        hit = self.match(self.pages(prompt[:-1]))
        self.make_room(len(prompt) - len(hit), hit)
        stored = self.insert(self.pages(prompt))
        tokens = [*prompt, *generated][: self.capacity]
        self.make_room(len(tokens) - len(stored), stored)
        self.insert(self.pages(tokens))
        return len(hit)


class LlamaCpp:
    """One slot, and the store as a list, oldest first."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.slot, self.store = [], []

    def serve(self, prompt, generated):
        shared = common_prefix(self.slot, prompt)
        if shared <= 0.1 * len(prompt) or shared < len(self.slot) / 2:
            self.save()
            self.load_better(prompt)
        hit = common_prefix(self.slot, prompt[:-1])
        self.slot = prompt + generated
        return hit

    def save(self):
        slot, size = self.slot, len(self.slot)
        if 0 < size <= self.capacity and all(entry[:size] != slot for entry in self.store):
            self.store = [entry for entry in self.store if entry != slot[: len(entry)]] + [slot]
            while sum(map(len, self.store)) > self.capacity:
                del self.store[0]

    def load_better(self, prompt):
        best, best_shared = None, common_prefix(self.slot, prompt)
        best_kept = best_shared / len(self.slot) if self.slot else -1
        for entry in self.store:
            shared = common_prefix(entry, prompt)
            kept = shared / len(entry)
            if kept >= 0.25 and kept > best_kept and shared > best_shared:
                best, best_shared, best_kept = entry, shared, kept
        if best is not None:
            self.store.remove(best)
            self.slot = best


def lru_hit_blocks(requests, capacity):
    cache = {}
    for keys in requests:
        yield next((i for i, key in enumerate(keys) if key not in cache), len(keys))
        for key in keys:
            cache[key] = cache.pop(key, None)
        cache = dict.fromkeys(list(cache)[max(len(cache) - capacity, 0) :])


def optimal_hit_blocks(requests, capacity):
    """Belady's rule, block by block."""
    cache = set()
    for now, keys in enumerate(requests):
        yield next((i for i, key in enumerate(keys) if key not in cache), len(keys))

        def next_use(key, later=requests[now + 1 :]):
            return next((i for i, keys in enumerate(later) if key in keys), len(later)), len(key)

        cache = set(sorted(cache | set(keys), key=next_use)[:capacity])
