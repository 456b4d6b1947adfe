"""Guesses from its name how a value changes, when its source cannot be seen."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from pycontext.base import volatile_values
from pycontext.base.lazy_regex import regex
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span

Meaning = tuple[Origin, Changes]
TIME = (Origin.CLOCK, Changes.REQUEST)
DATE = (Origin.CLOCK, Changes.DAY)
RANDOM = (Origin.RANDOM, Changes.REQUEST)
COUNTER = (Origin.COUNTER, Changes.REQUEST)
LIVE = (Origin.LIVE, Changes.REQUEST)

# Objects that only carry values, so that `state.timestamp` means what `timestamp` does.
CARRIER = regex(
    r"(?:(?:self|this|cls|ctx|context|state|inputs?|vars|variables|params|args|kwargs|options|opts"
    r"|props|data|env|environment|sys|system|runtime|req|request|body|json|payload|session|deps"
    r"|meta|metadata|event|run|agent|info)_)*"
)
FORM = (
    r"(?:_(?:str|string|text|iso|utc|local|ms|fmt|formatted|block|section|list|json|xml|md|info"
    r"|value))*"
)
PERSON = (
    r"(?:current_)?(?:user|customer|client|member|patient|student|caller|visitor|employee|guest)"
)
MEANINGS: list[tuple[str, Meaning]] = [
    (volatile_values.TIME_NAME, TIME),
    (volatile_values.DATE_NAME, DATE),
    (rf"{volatile_values.REQUEST_ID_NAME}|(?:message|msg)_id", RANDOM),
    (volatile_values.CONVERSATION_ID_NAME, (Origin.RANDOM, Changes.CONVERSATION)),
    (
        rf"{volatile_values.COUNTER_NAME}|(?:last_)?(?:token_)?usage|total_tokens|remaining_rounds|rounds_left",
        COUNTER,
    ),
    (
        r"git_(?:status|diff|log)|(?:dir|directory|folder|file|workspace|project|repo)_(?:listing|tree)"
        r"|\w*dir_ls|(?:directory|folder)_(?:structure|contents)|(?:open|modified|changed|recent|visible)_(?:files|tabs)"
        r"|(?:\w+_)?(?:(?:visible|active)_(?:text_)?(?:editors?|file)|tab_groups)"
        r"|(?:\w+_)?memories|(?:\w+_)?memory_(?:context|content|prompt|summary|block|section|text)"
        r"|(?:agent|user|private|working|core|session|long_term)_memory|(?:retrieved|recalled|relevant|similar)(?:_\w+)?"
        r"|(?:search|retrieval|rag)_(?:results|context|hits)|passages|context_(?:str|docs|chunks)"
        r"|(?:page|browser|editor)_(?:url|title|state|content)|selected_(?:text|code)"
        r"|(?:format_|list_)?(?:active|running|background)_(?:sub_?agents|jobs|tasks|processes|shells)"
        r"|todos|todo_list|recent_(?!messages|history|turns)\w+|(?:dynamic|volatile|runtime|(?:per_)?turn)_(?:context|ctx|state)"
        r"|(?:dynamic|volatile|per_turn)_(?:system_)?(?:instructions?|prompt|suffix|sections?|parts?)"
        r"|current_(?:task|plan|goal|phase|state|status|page|file|document|code|url)(?:_\w+)?|(?:event|inbound)_(?:message|msg|sender)(?:_\w+)?",
        LIVE,
    ),
    (
        r"(?:\w+_)?(?:current|effective|permission)_(?:\w+_)?mode"
        r"|(?:\w+_)?(?:loaded|activated|unlocked)_(?:\w+_)?tool_(?:names|ids)"
        r"|(?:\w+_)?(?:(?:finish|stop)_reason|last_(?:\w+_)?error)",
        (Origin.STATE, Changes.REQUEST),
    ),
    (
        rf"(?:(?:{PERSON}|latest|last|new|current|incoming|human)_)?(?:question|query|utterance)"
        rf"|(?:{PERSON}|(?:latest|last)_user|latest|current|incoming|human)_(?:input|message|msg|text|request)"
        r"|event_prompt",
        (Origin.INPUT, Changes.REQUEST),
    ),
    (
        rf"{PERSON}_?(?:(?:first|last|full|display)_?)?(?:name|id|email|profile|preferences|location)"
        r"|(?:customer|patient|student|visitor|guest)(?:_\w+)?|account_(?:id|number|name)|first_name"
        r"|(?:\w+_)?(?:peer|channel|chat|room|guild|tenant|sender|project|ticket|issue)_id|sender(?:_\w*name)?",
        (Origin.INPUT, Changes.CONVERSATION),
    ),
]
# In code these could be anything. A placeholder of such a name is filled for each call.
PLACEHOLDER_MEANINGS: list[tuple[str, Meaning]] = [
    (r"context|documents|chunks|snippets|memory", LIVE),
    (r"date_?time|clock|time", TIME),
    (r"date|weekday|day_of_week", DATE),
    (rf"(?!round)(?:{volatile_values.STEPS})", COUNTER),
    (
        r"input|message|text|(?:ticket|email|review|article|message)(?:_(?:body|subject|content))?",
        (Origin.INPUT, Changes.REQUEST),
    ),
    (r"user(?:_\w+)?(?<!instructions)(?<!prompt)(?<!rules)", (Origin.INPUT, Changes.CONVERSATION)),
]
LABELS: list[tuple[str, Meaning]] = [
    (volatile_values.TIME_LABEL, TIME),
    (volatile_values.DATE_LABEL, DATE),
    (volatile_values.REQUEST_ID_LABEL, RANDOM),
]
# The last heading, tag or label of a text, with little after it.
HEADING = (
    r"(?:^|\n)\W*(?:your |\w+ )?(?:{})\b(?:[^\n.]{{0,40}}| \w+=[^\n>]*>)"
    r"(?:(?:\n.{{0,100}}){{0,2}}\n\W*)?\Z"
)
TALLY = regex(
    rf"\b(?:(?:{volatile_values.BUDGETS}|rounds) (?:{volatile_values.AMOUNTS}|completed)"
    rf"|(?:remaining|used) (?:{volatile_values.BUDGETS}|rounds)"
    rf"|current (?:{volatile_values.STEPS})(?: number)?)\W{{1,4}}\Z"
)
LIVE_HEADING = regex(
    HEADING.format(
        r"(?:relevant|retrieved|recalled|related) (?:memor|context|doc|know|past|fact)\w*"
        r"|memor(?:y|ies)|git (?:status|changes)|to-?dos?|working set|scratchpad|learned \w+"
        r"|current (?:state|status|plan|todos?|tasks|progress|files?|page|tab|url|document|code)"
        r"|currently (?:running|open|active)|search results"
        r"|recent \w+|open (?:files|tabs)|active (?:tasks|files?|plan|jobs)"
    )
)
KEPT = regex(
    r"(?:^|_)(?:memor(?:y|ies)|(?<!std_)mem(?!_(?:take|replace|swap))|todos?|notes|notepad|scratch_?pad|recent|facts|learnings|lessons"
    r"|journal|plans?|progress|recall\w*|reminders|status|working_set|activity|retrieved|relevant"
    r"|(?:context|session|conversation|task)_summary|(?:file|workspace|directory)_tree)(?:_|$)"
)
SURELY_KEPT = regex(
    r"(?:^|_)(?:memor(?:y|ies)|todos?|scratch_?pad|recent|working_set|recall\w*)(?:_|$)"
)
NOT_ITS_CONTENT = regex(
    r"_(?:dir|directory|path|root|enabled|config|settings|tools?|guidance|instructions|rules|limit"
    r"|service|manager|template|type|name|id|key|url|size)$|^(?:is|has|use|enable|max|should)_"
    r"|procedural_memory"
)
HISTORY = regex(
    r"(?:^|_)(?:history|messages|msgs|conversation|turns|dialog(?:ue)?|scratchpad|chat_log)"
    rf"{FORM}$"
)
FIXED_TEXT = regex(
    r"(?:^|_)(?:instructions?|rules|polic(?:y|ies)|guide(?:lines)?|handbook|manual|rubric|playbook"
    rf"|(?:system|base|static)_(?:prompt|message)|system|persona|preamble|examples|faq){FORM}$"
)
CHANGING_TEXT = regex(r"dynamic_|volatile_|per_turn_")
SYSTEM_PROMPT = regex(r"(?:^|_)sys(?:tem)?_?(?:prompt|instructions?)(?:_|$)")
SPEAKS = regex(r"You(?: are|'re) (?:an?|the|[A-Z{$])|Your (?:task|job|role|goal) is")
ADDRESSES_A_MODEL = regex(
    r"(?:^|[.!:>\n\"'`] *)(?:You(?: are|'re) (?:an?|the|[A-Z{$]\S*,?) "
    r"|Your (?:task|job|role|goal) is|Act as |As an AI)"
)


@lru_cache(maxsize=8192)
def words(name: str) -> str:
    """`user.firstName` becomes `user_first_name`."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def ends_with(path: str, pattern: str) -> bool:
    """Whether a dotted name, or its last parts, match a glob."""
    return fnmatchcase(path, pattern) or fnmatchcase(path, f"*.{pattern}")


def last_word(path: str) -> str:
    return words(path.rpartition(".")[2])


@lru_cache(maxsize=8192)
def is_history(path: str) -> bool:
    return HISTORY.search(words(path)) is not None


@lru_cache(maxsize=8192)
def may_be_kept(name: str) -> bool:
    """Whether it names something that agents write down as they go."""
    return bool(KEPT.search(words(name))) and not is_a_setting(name)


def is_a_setting(name: str) -> bool:
    return NOT_ITS_CONTENT.search(words(name)) is not None


@lru_cache(maxsize=8192)
def is_fixed_text(path: str) -> bool:
    name = path.rpartition(".")[2]
    is_named_so = FIXED_TEXT.search(words(name)) and not CHANGING_TEXT.match(words(name))
    return bool(is_named_so) or (name.isupper() and len(name) > 3)


@lru_cache
def _matcher(is_placeholder: bool) -> tuple[re.Pattern[str], list[Meaning]]:
    table = MEANINGS + PLACEHOLDER_MEANINGS * is_placeholder
    options = "|".join(f"({pattern})" for pattern, _ in table)
    return re.compile(rf"{CARRIER.pattern}(?:get_|find_|extract_)?(?:{options}){FORM}"), [
        m for _, m in table
    ]


class Names:
    """Classifies names. The user's patterns in `volatile` come first, and count as certain."""

    def __init__(self, volatile: Mapping[str, Changes]) -> None:
        self._volatile = volatile
        self.has_own = bool(volatile)

    def declared(self, path: str, span: Span) -> ValueCause | None:
        for pattern, changes in self._volatile.items():
            if ends_with(path, pattern):
                meaning = _meaning(path, True)
                return ValueCause(
                    meaning[0] if meaning else Origin.LIVE, changes, span, is_declared=True
                )
        return None

    def cause(self, path: str, span: Span, *, is_placeholder: bool = False) -> ValueCause | None:
        if (declared := self.declared(path, span)) is not None:
            return declared
        if is_fixed_text(path) or path.rpartition(".")[2].isupper():
            return None
        meaning = _meaning(path, is_placeholder)
        return meaning and ValueCause(*meaning, span, is_guess=True)


@lru_cache(maxsize=8192)
def _meaning(path: str, is_placeholder: bool) -> Meaning | None:
    pattern, meanings = _matcher(is_placeholder)
    found = pattern.fullmatch(words(path))
    return meanings[found.lastindex - 1] if found and found.lastindex else None


def cause_from_label(text_before: str, span: Span) -> ValueCause | None:
    """Guesses what a value is from the words before it, such as "Current time:"."""
    tail = text_before[-60:].lower()
    if re.search("time|today|date|now|id", tail) and not re.search(r"ing right now\W*$", tail):
        for pattern, meaning in LABELS:
            if re.search(rf"\b(?:{pattern})(?: \(\w+\))?(?:(?: it)? is:?|\W*:|>)[\s*`\"]*$", tail):
                return ValueCause(*meaning, span, is_guess=True)
    return None


def cause_from_heading(text_before: str, span: Span) -> ValueCause | None:
    """Guesses that a value changes from what it stands under, such as "## Recent activity"."""
    tail = text_before[-200:].lower().replace("_", " ")
    meaning = COUNTER if TALLY.search(tail) else LIVE if LIVE_HEADING.search(tail) else None
    return meaning and ValueCause(*meaning, span, is_guess=True)
