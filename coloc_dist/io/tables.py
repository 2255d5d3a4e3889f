"""The one reader of users' tables: CSV, TSV or Parquet, as spreadsheets save them."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coloc_dist.errors import ColocError, Unreadable
from coloc_dist.io.credentials import public
from coloc_dist.io.storage import absolute
from coloc_dist.io.tree import read_bytes

Spellings = Mapping[str, Sequence[str]]

DELIMITERS = ",\t;|"
# How far down the header may stand, below titles and notes.
HEADER_LINES = 50
# Rows held as Python objects at a time: memory against speed.
BATCH_ROWS = 20_000


def read_table(
    path: str | os.PathLike[str],
    required: Spellings,
    optional: Spellings | None = None,
    plain_spaces: Collection[str] = (),
    data: bytes | None = None,
) -> pa.Table:
    """Read the wanted columns as trimmed text, and each row's `line` in the file as an integer.

    A column is found under its own name or else its first spelling present, regardless of case,
    spaces and punctuation. An optional column that is absent is left out. An empty cell is `""`,
    and rows with none of the wanted cells are dropped. In the columns of `plain_spaces`, a tab, a
    line break or a no-break space becomes a space, since a spreadsheet shows them alike. `data`
    is the content of the file, if it has been read.
    """
    path = absolute(path)
    shown, wanted = public(path), {**required, **(optional or {})}
    try:
        data = read_bytes(path) if data is None else data
    except Unreadable as error:
        raise ColocError(f"Cannot read {shown}: {error}. Check the path.") from None
    try:
        table = (_read_parquet if data.startswith(b"PAR1") else _read_text)(data, required, wanted)
    except UnicodeDecodeError:
        raise ColocError(f"{shown} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise ColocError(f"Cannot read {shown} as Parquet: {cause}. Write it again.") from None
    except ColocError as error:
        raise ColocError(f"{shown}: {error}") from None
    for place, name in enumerate(table.column_names):
        if name in plain_spaces:
            cells = pc.replace_substring_regex(table[name], r"\r\n|[\s\x{a0}\x{202f}]", " ")
            table = table.set_column(place, name, cells)
    return table


def _read_parquet(data: bytes, required: Spellings, wanted: Spellings) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(data))
    header = file.schema_arrow.names
    places = _choose_columns([header], required, wanted)[1]
    table = file.read([header[place] for place in places.values()], use_threads=False)
    columns = {
        name: pc.utf8_trim_whitespace(table[header[place]].cast(pa.string())).fill_null("")
        for name, place in places.items()
    }
    filled = pc.not_equal(pc.binary_join_element_wise(*columns.values(), ""), "")
    return pa.table({**columns, "line": pa.array(range(1, len(table) + 1), "int64")}).filter(filled)


def _read_text(data: bytes, required: Spellings, wanted: Spellings) -> pa.Table:
    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")

    top = [line[: csv.field_size_limit() // 2] for line in islice(lines(), HEADER_LINES)]
    if any("\0" in line for line in top):
        raise ColocError("it holds NUL characters, as UTF-16 does. Save it as CSV UTF-8.")
    headers = [
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        for line in top
        for delimiter in DELIMITERS
    ]
    chosen, places = _choose_columns(headers, required, wanted)
    above, delimiter = divmod(chosen, len(DELIMITERS))
    body = islice(lines(), above + 1, None)
    rows = _rows(body, DELIMITERS[delimiter], headers[chosen], list(places.values()), above + 1)
    schema = pa.schema([*((name, pa.string()) for name in places), ("line", pa.int64())])
    batches = []
    while batch := list(islice(rows, BATCH_ROWS)):
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return pa.Table.from_batches(batches, schema)


def _rows(
    lines: Iterator[str], delimiter: str, header: list[str], places: list[int], header_line: int
) -> Iterator[tuple[str | int, ...]]:
    """The wanted cells of each row, and the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, width = header_line + 1, len(header)
    titles = [header[place].strip() for place in places]  # repeated where tables were joined
    try:
        for row in reader:
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise ColocError(
                        f"line {line} has {len(row)} cells, but the header has {width}. "
                        f"Put a value that holds {delimiter!r} in double quotes."
                    )
                row += [""] * (width - len(row))
            cells = [row[place].strip() for place in places]
            if any(cells) and cells != titles:
                yield *cells, line
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ColocError(f"line {line} cannot be read ({error}). Check its quotes.") from None


def _choose_columns(
    headers: list[list[str]], required: Spellings, wanted: Spellings
) -> tuple[int, dict[str, int]]:
    """Find the first header with all required columns, and the place of each column in it."""
    keys = {name: [_key(each) for each in (name, *others)] for name, others in wanted.items()}
    fewest_missing = list(required)
    for index, header in enumerate(headers):
        cells = [_key(cell) for cell in header]
        present = {name: [key for key in each if key in cells] for name, each in keys.items()}
        places = {name: cells.index(found[0]) for name, found in present.items() if found}
        missing = [name for name in required if name not in places]
        if not missing:
            for place in places.values():
                if cells.count(cells[place]) > 1:
                    raise ColocError(f"two columns are named {header[place]!r}. Rename one.")
            return index, places
        fewest_missing = min(fewest_missing, missing, key=len)
    raise ColocError(
        f"no column is named {' or '.join(fewest_missing)}. "
        f"It needs a header row with {', '.join(required)}."
    )


def _key(title: str) -> str:
    return re.sub(r"[\W_]+", "", title).casefold()
