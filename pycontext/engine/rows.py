"""The table of `--per-request`: one row for each request, as JSON lines, CSV or Parquet."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import PurePath
from typing import Any, TextIO

from pycontext.base.files import StrPath, replacing
from pycontext.base.formatting import iso_time
from pycontext.base.masking import Masker
from pycontext.logs.sources import Source
from pycontext.logs.tables import import_pyarrow

Table = dict[str, list[Any]]
"""Some rows, by column."""
Write = Callable[[Table], object]

# Parquet needs each column's type, even where every value is null. The others hold integers.
TEXT_COLUMNS = ("file", "cause", "path", "model", "provider", "session", "project", "request_id")
FLAG_COLUMNS = ("exact", "cause_inferred")
ROWS_IN_A_GROUP = 16_384
# A spreadsheet takes a cell that starts with one of these for a formula.
FORMULA_SIGNS = ("=", "+", "-", "@")


def spell_out(table: Table, sources: Sequence[Source], masker: Masker) -> Table:
    """Names the files and the times of the core's table, and masks its text."""
    table["file"] = [sources[number].name for number in table["file"]]
    table["time"] = [None if time is None else iso_time(time) for time in table["time"]]
    names = [name for name in TEXT_COLUMNS if any(table[name])]
    # Row by row, since marks are numbered as they come.
    masked = (
        [text and masker.field(name, text) for name, text in zip(names, texts, strict=True)]
        for texts in zip(*map(table.__getitem__, names), strict=True)
    )
    return table | dict(zip(names, map(list, zip(*masked, strict=True)), strict=True))


@contextmanager
def row_writer(path: StrPath) -> Iterator[Write]:
    """The name's ending chooses the format. The file appears only once it is whole."""
    suffix = PurePath(path).suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            with _parquet(file, str(path)) as write:
                yield write
        elif suffix == ".csv":
            yield _csv(file)
        else:
            yield lambda table: file.writelines(_json_lines(table))


def _json_cells(column: list[Any]) -> list[str]:
    return json.dumps(column, separators=("\n", ""))[1:-1].split("\n")


def _json_lines(table: Table) -> Iterator[str]:
    line = "{" + ", ".join(f'"{name}": %s' for name in table) + "}\n"
    return map(line.__mod__, zip(*map(_json_cells, table.values()), strict=True))


def _encodable(text: str | None) -> str | None:
    """A file's name need not be UTF-8."""
    return text and text.encode(errors="backslashreplace").decode()


def _csv_cells(name: str, column: list[Any]) -> Iterable[object]:
    if name not in TEXT_COLUMNS:
        return _json_cells(column) if name in FLAG_COLUMNS else column
    cells = {
        text: _encodable(f"'{text}" if text.lstrip().startswith(FORMULA_SIGNS) else text)
        for text in set(column) - {None}
    }
    return map(cells.get, column)


def _csv(file: TextIO) -> Write:
    writer, has_header = csv.writer(file), False

    def write(table: Table) -> None:
        nonlocal has_header
        if not has_header:
            has_header = True
            writer.writerow(table)
        writer.writerows(zip(*starmap(_csv_cells, table.items()), strict=True))

    return write


@contextmanager
def _parquet(file: TextIO, name: str) -> Iterator[Write]:
    pa = import_pyarrow(name)
    types = dict.fromkeys((*TEXT_COLUMNS, "time"), pa.string())
    types |= dict.fromkeys(FLAG_COLUMNS, pa.bool_())
    types |= dict.fromkeys(("cost", "total_cost"), pa.float64())
    held: Table = defaultdict(list)
    with ExitStack() as stack:
        writer = None

        def write(more: Table, least: int = ROWS_IN_A_GROUP) -> None:
            nonlocal writer
            for key, cells in more.items():
                held[key] += map(_encodable, cells) if key == "file" else cells
            if len(held.get("line", ())) < least:
                return
            columns = {key: pa.array(held[key], types.get(key, pa.int64())) for key in held}
            table = pa.table(columns | {"time": columns["time"].cast(pa.timestamp("us", "UTC"))})
            writer = writer or stack.enter_context(
                pa.parquet.ParquetWriter(file.buffer, table.schema)
            )
            writer.write_table(table)
            held.clear()

        yield write
        write({}, least=1)
