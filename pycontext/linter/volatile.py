"""The library calls whose results change, by the dotted name that they resolve to."""

import re
from functools import lru_cache

from pycontext.base.lazy_regex import regex
from pycontext.linter.names import (
    COUNTER,
    DATE,
    LIVE,
    RANDOM,
    TIME,
    Meaning,
    is_history,
    last_word,
    words,
)
from pycontext.linter.prompt import Changes, Origin, ValueCause
from pycontext.linter.source import Span
from pycontext.linter.values import Literal, Unknown, Value
from pycontext.linter.walks import causes_of, literals_in

LISTS_FILES = regex(
    r"os\.(?:listdir|scandir|walk|ReadDir)|filepath\.Glob|.*fs\.read_dir|glob\.i?glob"
    r"|.*\.(?:iterdir|r?glob|readdir(?:Sync)?)|(?:.*\.)?Walk(?:Dir|Builder)\.new"
)
# An application's own folders hold the same files from one call to the next.
OWN_FOLDERS = regex(
    r"skill|prompt|rule|plugin|template|example|agent|command|tool|schema|config|extension|log|session",
    re.IGNORECASE,
)
WORKSPACE = regex(r"(?i)[\"']\.[\"']|dir\(\)$(?<!iterdir\(\))|cwd|work|root|project|repo|sandbox")
CALLS: list[tuple[str, Meaning]] = [
    (
        r"(?:.*\.)?(?:datetime|Timestamp)\.today|time\.(?:Now|Since|Until)|(?:.*\.)?(?:utc_?)?now(?:_utc|_local)?|Temporal\.Now\.\w*(?:Time|nstant)\w*",
        TIME,
    ),
    (
        r"time\.(?:time|monotonic|perf_counter)(?:_ns)?|process\.(?:hrtime(?:\.bigint)?|uptime)",
        TIME,
    ),
    (r"(?:.*\.)?(?:today|localdate)|Temporal\.Now\.plainDate\w*", DATE),
    (
        r"(?:.*\.)?(?:uuid[1467]|uuidv[1467]|randomUUID|randomBytes|randomInt|getRandomValues)",
        RANDOM,
    ),
    (
        r"uuid\.v[1467]|(?:.*\.)?(?:nanoid|ulid|ULID|cuid)|shortuuid\.uuid|os\.urandom|Math\.random",
        RANDOM,
    ),
    (
        r"(?:ai\.generateId|nanoid\.customAlphabet\(\)|.*cuid2\.createId)|secrets\.(?:token_\w+|choice|rand\w+)",
        RANDOM,
    ),
    (r"(?:numpy\.)?random\.(?:rand\w*|choices?|sample|uniform|permutation|getrandbits)", RANDOM),
    (r"(?:lodash[\w-]*|_)[./](?:sample|sampleSize|shuffle|random|uniqueId)", RANDOM),
    (r"uuid\.New\w*|.*\bUuid\.n\w+_v[47]|rand\.(?:random|Int\w*|Float\w*|Perm)|ulid\.Make", RANDOM),
    (LISTS_FILES.pattern, LIVE),
    (
        r"psutil\.\w+|shutil\.disk_usage|os\.(?:getloadavg|freemem|loadavg|uptime)|process\.memoryUsage",
        LIVE,
    ),
    (
        r".*\.(?:a?(?:similarity|max_marginal_relevance)_search\w*|similaritySearch\w*"
        r"|a?get_relevant_documents|getRelevantDocuments)|.*(?i:retriever)(?:\(\))?\.a?(?:invoke|retrieve|run)",
        LIVE,
    ),
    (
        r".*(?i:git|repo)(?:\(\))?\.(?:index\.)?(?:status|diff|log|is_dirty)|.*\.aria_?[sS]napshot",
        LIVE,
    ),
    (r"(?:.*\.)?page\.(?:inner_?[tT]ext|content|title)|vscode\.languages\.getDiagnostics", LIVE),
    (r".*\.(?:(?:in|de)cr(?:by)?|fetch_(?:add|sub))|atomic\.Add\w+", COUNTER),
    (r"(?:.*\.)?(?:as_completed|imap_unordered)", (Origin.UNORDERED, Changes.REQUEST)),
    (r".*\.mkdtemp(?:Sync)?", (Origin.RANDOM, Changes.CONVERSATION)),
    (r"os\.getpid", (Origin.RANDOM, Changes.PROCESS)),
]
AGES = "naturaltime|timesince|timeago|timeAgo|time_ago|fromNow|formatDistanceToNow"
"""These word how long ago something was."""
TELLS_AN_AGE = regex(rf"(?:^|\.)(?:{AGES})\w*(?:\.format)?$")
READS_A_CLOCK = regex(r"\bnow\(|Date\(\)")
CALL_PATTERNS = [(regex(pattern), meaning) for pattern, meaning in CALLS]
# With an argument, these only convert the time that they are given.
CLOCKS_WITHOUT_ARGUMENTS = regex(
    r"Date|dayjs(?:\.utc)?|moment(?:\.utc)?|(?:.*\.)?DateTime\.(?:local|utc)|arrow\.get"
    r"|time\.(?:ctime|asctime|localtime|gmtime)|(?:django\.utils\.)?timezone\.localtime"
)
RUNS_A_COMMAND = regex(
    r"subprocess\.\w+|exec\.Command\w*|os\.popen|asyncio\.create_subprocess_\w+|child_process\.\w+"
    r"|(?:.*\.)?(?:exec\w*|spawn\w*|\w*(?:run|exec)_?(?i:command|cmd|shell|git)|_?git|sh|\$)"
)
LIVE_COMMAND = regex(
    r"(?:^|git\b.*? )(?:status|diff|log|ls-files)\b"
    r"|^(?:\S*/)?(?:ls|tree|find|ps|df|free|uptime|top)\b"
    r"|^(?:kubectl get|docker ps|(?:cargo|go|npm) (?:check|test|build|vet)|pytest)\b"
)
LOOKS_UP = regex(r"(?:^|_)a?(?:search|lookup|retrieve|recall|query|relevant|similar|rerank)(?:_|$)")
COUNTS_TOKENS = regex(r"(?:count|estimate|num|total)_(?:\w+_)?tokens\w*|(?:get_)?token_count")
STORES = regex(
    r"memor|\bmem0?\b|vector|index|collection|stor(?:e|age)|retriev|knowledge|kb|rag|embed|docs|chunk"
)


@lru_cache(maxsize=8192)
def _meaning(path: str) -> Meaning | None:
    return next((meaning for pattern, meaning in CALL_PATTERNS if pattern.fullmatch(path)), None)


@lru_cache(maxsize=8192)
def may_be_volatile(path: str) -> bool:
    """A cheap check of the name, made before the call's arguments are evaluated."""
    patterns = (CLOCKS_WITHOUT_ARGUMENTS, RUNS_A_COMMAND)
    return bool(
        _meaning(path)
        or TELLS_AN_AGE.search(path)
        or path == "time.strftime"
        or any(pattern.fullmatch(path) for pattern in patterns)
        or LOOKS_UP.search(last_word(path))
        or COUNTS_TOKENS.fullmatch(last_word(path))
    )


def is_a_clock(function: Value) -> bool:
    return isinstance(function, Unknown) and _meaning(function.path) == TIME


def cause_of_call(path: str, arguments: list[Value], span: Span) -> ValueCause | None:
    if LISTS_FILES.fullmatch(path):
        if OWN_FOLDERS.search(f"{span.text} {span.file.path.stem}"):
            return ValueCause(Origin.LIVE, Changes.DEPLOYMENT, span)
        return ValueCause(*LIVE, span, is_guess=not WORKSPACE.search(span.text))
    if (meaning := _meaning(path)) is not None:
        return ValueCause(*meaning, span)
    if TELLS_AN_AGE.search(path):
        return ValueCause(*TIME, span, is_occasional=True)
    is_bare = len(arguments) == (1 if path == "time.strftime" else 0)
    if is_bare and (path == "time.strftime" or CLOCKS_WITHOUT_ARGUMENTS.fullmatch(path)):
        return ValueCause(*TIME, span)
    if arguments and RUNS_A_COMMAND.fullmatch(path):
        command = " ".join(literal.text for literal in literals_in(*arguments[:4])).strip()
        if command.split()[:1] == ["date"]:
            return ValueCause(*TIME, span)
        # What a command from the settings prints is mostly the state of something.
        is_unseen = not command and path.startswith(("subprocess.", "child_process.", "os.popen"))
        is_live = is_unseen or LIVE_COMMAND.search(command)
        return ValueCause(*LIVE, span, is_guess=is_unseen) if is_live else None
    if COUNTS_TOKENS.fullmatch(last_word(path)):
        is_growing = arguments and is_history(getattr(arguments[0], "path", ""))
        return ValueCause(*COUNTER, span, is_guess=True) if is_growing else None
    is_lookup = arguments and LOOKS_UP.search(last_word(path))
    if is_lookup and not path.startswith(("re.", "regex.")):
        asks = any(c.origin is Origin.INPUT for c in causes_of(*arguments, into_maps=False))
        is_fixed = all(isinstance(argument, Literal) for argument in arguments)
        if asks or (STORES.search(words(path.rpartition(".")[0])) and not is_fixed):
            return ValueCause(*LIVE, span, is_guess=not asks)
    return None
