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
