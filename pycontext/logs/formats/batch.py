"""The input and output files of OpenAI's and Anthropic's batches, joined by id."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from pycontext.base.errors import InputError
from pycontext.logs.formats.reader import Call, Json, Reader, fields, first, left_out

PRICE_FACTOR = 0.5


def id_of(record: Json) -> str:
    return str(fields(record).get("customid"))


def is_result(record: Json) -> bool:
    return not fields(record).keys() & {"body", "params"}


def result_of(record: Json) -> Json | None:
    """Without its time, which is not when it was sent. None if it failed, or is an embedding."""
    members = fields(record)
    outcome = fields(first(members, "response", "result"))
    body = fields(first(outcome, "body", "message"))
    if (
        not body
        or "error" in body
        or body.get("object") == "list"
        or outcome.get("statuscode", 200) != 200
    ):
        return None
    return {"model": body.get("model"), "usage": body.get("usage")}


def joined(
    inputs: Mapping[str, set[str]], outputs: Mapping[str, dict[str, Any]]
) -> tuple[dict[str, dict[str, Any]], set[str]]:
    """The results of each input, and the outputs that were used. Batches often repeat ids."""
    found: dict[str, dict[str, Any]] = {name: {} for name in inputs}
    used = set()
    for output, results in outputs.items():
        fits = [name for name, ids in inputs.items() if results and results.keys() <= ids]
        likeness = {name: SequenceMatcher(None, name, output).ratio() for name in fits}
        best = [name for name in fits if likeness[name] == max(likeness.values())]
        if len(best) > 1:
            raise InputError(
                f"{output} fits both {best[0]} and {best[1]}: name each batch's two files "
                "alike, or give one batch at a time"
            )
        for name in best or [name for name, ids in inputs.items() if not ids.isdisjoint(results)]:
            found[name] |= {
                key: each for key, each in results.items() if each or not found[name].get(key)
            }
            used.add(output)
    return found, used


class Batch(Reader):
    @staticmethod
    def recognises(record: Json) -> bool:
        members = fields(record)
        halves = ("body", "params", "response", "result", "error")
        return "customid" in members and not members.keys().isdisjoint(halves)

    def read(self, line: int, record: Json) -> Iterator[bytes]:
        members, facts = fields(record), {"price_factor": PRICE_FACTOR}
        results = self.run.results.get(self.file, {})
        result = result_of(record) if is_result(record) else results.get(id_of(record), {})
        is_chat = not any(word in str(members.get("url")) for word in ("embed", "moderat", "image"))
        if result is None or not is_chat:
            yield left_out(line)
        elif is_result(record):
            yield Call(line, {"messages": []}, None, result, None, "abridged", facts).as_line()
        else:
            body = first(members, "body", "params")
            yield Call(line, body, members.get("timestamp"), result or None, facts=facts).as_line()


def results_in(records: Iterable[Json]) -> dict[str, Any]:
    return {id_of(each): result_of(each) for each in records if is_result(each)}
