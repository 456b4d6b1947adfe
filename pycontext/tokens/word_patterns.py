"""The patterns by which byte-level tokenizers split a text into words."""

CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
DIGIT, DIGITS = r"\p{N}", r"\p{N}{1,3}"

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def plain_words(digits: str, letters: str = r"\p{L}+", symbols: str = SYMBOLS) -> str:
    """GPT-4's pattern, and those made from it."""
    return f"{CONTRACTIONS}|{LEAD}{letters}|{digits}|{symbols}|{SPACES}"


def cased_words(upper: str, lower: str, digits: str, ending: str = CONTRACTIONS + "?") -> str:
    """GPT-4o's pattern, in which a capital starts a word, and those made from it."""
    words = f"{LEAD}{upper}*{lower}+{ending}|{LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"


LLAMA3, QWEN2 = plain_words(DIGITS), plain_words(DIGIT)
QWEN35 = plain_words(DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
# llama.cpp tells the case of ASCII letters only, so its patterns are not quite the models' own.
NOT_SMALL, NOT_CAPITAL = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
GPT4O = cased_words(UPPER, LOWER, DIGITS)
ASCII_SIGNS = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~]"""
DEEPSEEK = [
    DIGITS,
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    rf"{ASCII_SIGNS}[A-Za-z]+|[^\r\n\p{{L}}\p{{P}}\p{{S}}]?[\p{{L}}\p{{M}}]+"
    rf"| ?[\p{{P}}\p{{S}}]+[\r\n]*|{SPACES}",
]
"""Each splits what the one before has left."""
