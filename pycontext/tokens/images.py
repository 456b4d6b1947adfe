"""What an image costs, by model. docs/counting.md has the sources."""

from pycontext._core import Cover, ImageCost
from pycontext.base.model_names import matches

Rule = tuple[ImageCost, ImageCost, ImageCost, ImageCost, ImageCost]
"""For the details auto, low, medium, high and original."""


def _rule(
    usual: ImageCost,
    *,
    auto: ImageCost | None = None,
    low: ImageCost | None = None,
    medium: ImageCost | None = None,
    original: ImageCost | None = None,
) -> Rule:
    return auto or usual, low or usual, medium or usual, usual, original or usual


def _flat(tokens: int) -> ImageCost:
    return ImageCost(Cover.TILES, each=0, base=tokens)


def _claude(long_edge: int, budget: int) -> Rule:
    # The base is not published: recorded calls show it.
    return _rule(
        ImageCost(Cover.LARGEST_FIT, square=28, long_edge=long_edge, budget=budget, base=3)
    )


def _tiles(base: int, each: int) -> Rule:
    high = ImageCost(Cover.TILES, square=512, long_edge=2048, short_edge=768, each=each, base=base)
    return _rule(high, low=_flat(base))


def _patches(long_edge: int, budget: int, each: float = 1.2) -> ImageCost:
    return ImageCost(Cover.WHOLE_PATCHES, square=32, long_edge=long_edge, budget=budget, each=each)


def _grid(budget: int) -> ImageCost:
    return ImageCost(Cover.GRID, budget=budget)


_LOW, _HIGH, _LARGE = _patches(512, 256), _patches(2048, 2500), _patches(6000, 10_000)
_WHOLE = _patches(65_535, 30_000)

IMAGE_RULES: dict[str, Rule] = {
    "claude-[23v]* | claude-4* | claude-*-4 | claude-*-4-[0-6]* | claude-*-4@*": _claude(
        1568, 1568
    ),
    "claude*": _claude(2576, 4784),
    "gpt-4o-mini*": _tiles(2833, 5667),
    "gpt-4.1-mini*": _rule(_patches(2048, 6144, 1.62)),
    "gpt-4.1-nano*": _rule(_patches(2048, 1536, 2.46)),
    "gpt-4* | chatgpt-4o*": _tiles(85, 170),
    "o4-mini*": _rule(_patches(2048, 1536, 1.72)),
    "o[13] | o[13]-*": _tiles(75, 150),
    "gpt-5-mini*": _rule(_patches(2048, 1536)),
    "gpt-5-nano*": _rule(_patches(2048, 1536, 1.5)),
    "gpt-5 | gpt-5-20* | gpt-5-[a-z]* | gpt-5.1*": _tiles(70, 140),
    "gpt-5.[23]*": _rule(_patches(2048, 6144)),
    "gpt-5.4*": _rule(_HIGH, low=_patches(2048, 6144), original=_LARGE),
    "gpt-5.5*": _rule(_HIGH, auto=_LARGE, low=_LOW, original=_LARGE),
    "gpt-5.[6-9]*": _rule(_HIGH, auto=_WHOLE, low=_LOW, original=_WHOLE),
    "gpt-[6-9]*": _rule(_patches(65_535, 2500), auto=_WHOLE, low=_LOW, original=_WHOLE),
    "gemini-1*": _rule(_flat(258)),
    "gemini-2*": _rule(
        ImageCost(Cover.TILES, square=768, each=258), low=_flat(64), medium=_flat(256)
    ),
    "gemini-[3-9]*": _rule(_grid(1120), low=_grid(280), medium=_grid(560), original=_grid(2240)),
}


def image_rule_name(model: str) -> str:
    """The key of the model's rule; empty if its maker publishes none."""
    return next((patterns for patterns in IMAGE_RULES if matches(model, patterns)), "")
