"""Tables for a terminal."""

import math
from collections.abc import Iterable, Sequence

Cell = str | int | float | None


def cell(value: Cell) -> str:
    if isinstance(value, str):  # a label's control characters must not reach the terminal
        return value if value.isprintable() else repr(value)
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.1f}"


def text_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """
    >>> print(text_table(["class", "images", "CorLoc"], [["dog", 1200, 71.25], ["ox", 0, None]]))
    class  images  CorLoc
    dog     1,200    71.2
    ox          0       -
    """
    lines = [[cell(value) for value in row] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, values, widths)]) for name, *values in lines
    )
