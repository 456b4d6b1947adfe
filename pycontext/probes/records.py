"""The records that a model is asked about: built in, or the user's own."""

import csv
import io
import json
import random
import re
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from pycontext.base.errors import InputError
from pycontext.base.files import StrPath, read_text
from pycontext.probes.scores import plain

SIMILARITIES = ("low", "medium", "high")
SHADES = """Amber Silver Crimson Golden Violet Copper Ivory Scarlet Olive Coral Jade Indigo Bronze
Teal Ruby Slate Maple Cedar Polar Desert Arctic Coastal Alpine Lunar Solar Misty Rapid Quiet Bright
Northern Southern Royal Iron Velvet Granite Autumn Winter Meadow Canyon Harbor"""
ANIMALS = """Falcon Otter Badger Heron Lynx Walrus Bison Raven Panda Gecko Marlin Cobra Beaver
Condor Jaguar Moose Osprey Pelican Salmon Tiger Turtle Viper Wombat Zebra Eagle Dolphin Ferret
Gibbon Iguana Koala Lemur Magpie Narwhal Ocelot Puffin Rabbit Sparrow Toucan Weasel Yak"""
UNRELATED = (
    "The ferry {key} carried {value} passengers last month.",
    "A copy of the novel {key} was printed with {value} lines.",
    "The {key} trail climbs {value} feet from the valley floor.",
    "Growers picked {value} baskets of the {key} apple.",
)


@dataclass(frozen=True)
class Wording:
    """It moves a result as much as position does, so every result has it."""

    record: str = "Locker {place} belongs to team {key}, code {value}."
    question: str = "What is the code of team {key}?"
    start: str | None = "{key}, code "
    """The start of the answer. None if the model was not given one."""
    prompt: str = "{records}\n\n{question}"


FOR_PAIRS = Wording("{key}: {value}", "What is the value for {key}?", "{key}: ")
FOR_TEXTS = Wording("{text}", "{question}", "{start}")


@dataclass(frozen=True)
class Record:
    key: str
    """What its likeness to others goes by."""
    text: str
    question: str
    start: str
    value: str

    @classmethod
    def worded(cls, wording: Wording, fields: dict[str, str]) -> Self:
        texts = (wording.record, wording.question, wording.start or "")
        text, question, start = (each.format_map(fields) for each in texts)
        return cls(fields.get("key") or text, text, question, start, fields["value"])


class Records:
    def __init__(self, path: StrPath | None, similarity: str, seed: int) -> None:
        if similarity not in SIMILARITIES:
            raise InputError(f"similarity must be low, medium or high, not {similarity!r}")
        self._similarity, self._seed, self._is_own = similarity, seed, path is not None
        rows = _made_up(seed) if path is None else _read_rows(path)
        self.wording = Wording() if path is None else FOR_TEXTS if "text" in rows[0] else FOR_PAIRS
        if "text" in rows[0] and not any(row["start"] for row in rows):
            self.wording = Wording("{text}", "{question}", None)
        by_question: dict[str, Record] = {}
        for record in (Record.worded(self.wording, row) for row in rows):
            if plain(by_question.setdefault(record.question, record).value) != plain(record.value):
                raise InputError(f"{path} has two values for {record.question[:200]!r}")
        self._pool = list(by_question.values())
        random.Random(seed).shuffle(self._pool)

    def __len__(self) -> int:
        return len(self._pool)

    def draw(self, trial: int, count: int) -> tuple[Record, list[Record]]:
        """The target, and the others. A trial has the same ones at every depth."""
        rng = random.Random(f"{self._seed} {trial}")
        target = self._pool[trial % len(self._pool)]
        others = [each for each in self._pool if plain(each.value) != plain(target.value)]
        if len(others) < count - 1:
            raise InputError(
                f"{count} records are needed, and there are {len(others) + 1} with different "
                "values: lower --records"
            )
        rng.shuffle(others)
        if self._similarity != "medium":
            words = _words(target.key)
            others.sort(
                key=lambda each: (
                    len(words & _words(each.key)) / len(words | _words(each.key) or " ")
                ),
                reverse=self._similarity == "high",
            )
        chosen = rng.sample(others[: count - 1], count - 1)
        if self._similarity == "low" and not self._is_own:
            wordings = (Wording(rng.choice(UNRELATED)) for _ in chosen)
            chosen = [Record.worded(w, vars(r)) for w, r in zip(wordings, chosen, strict=True)]
        return target, chosen


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _made_up(seed: int) -> list[dict[str, str]]:
    rng = random.Random(seed)
    keys = list(map(" ".join, product(SHADES.split(), ANIMALS.split())))
    return [
        {
            "key": key,
            "value": str(value),
            "place": f"{rng.choice('ABCDEFG')}{rng.randrange(10, 99)}",
        }
        for key, value in zip(keys, rng.sample(range(1000, 10_000), len(keys)), strict=True)
    ]


def _parsed(path: StrPath) -> list[Any]:
    text = read_text(path).strip()
    try:
        if text.startswith("["):
            return list(json.loads(text, parse_float=str))
        if text.startswith("{"):
            return [json.loads(line, parse_float=str) for line in text.split("\n") if line.strip()]
        separator = max(",;\t", key=text.partition("\n")[0].count)
        rows = csv.DictReader(
            io.StringIO(text), delimiter=separator, restkey="\0", skipinitialspace=True, strict=True
        )
        return list(rows)
    except (ValueError, RecursionError, csv.Error) as error:
        raise InputError(f"{path} is neither CSV, JSON nor JSON lines: {error}") from error


def _read_rows(path: StrPath) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = []
    for number, given in enumerate(_parsed(path), 1):
        members = given.items() if isinstance(given, dict) else [("?", given)]
        row = {key.strip().lower(): str(each) for key, each in members if each is not None}
        if row.pop("\0", None) and any(given["\0"]):
            raise InputError(f"{path}, record {number}, has more cells than the header")
        if not "".join(row.values()).strip():
            continue
        row = {"value": row.get("answer", ""), "start": "", **row}
        row = {key: each if key == "start" else each.strip() for key, each in row.items()}
        needed = ("text", "question", "value") if "text" in (rows or [row])[0] else ("key", "value")
        if missing := [name for name in needed if not row.get(name)]:
            raise InputError(
                f"{path}, record {number}, has no {missing[0]}: a record has key and value, or "
                "text, question and value, and a CSV file names them in its first line"
            )
        if "text" in needed and plain(row["value"]) not in plain(row["text"]):
            raise InputError(f"{path}, record {number}: its value is not in its text")
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no records")
    return rows
