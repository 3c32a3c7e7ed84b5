"""Tables that are already in memory. Their cells pass through the same checks as those of a CSV file."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.errors import InputError
from pbrl_tui.store.tables.sheet import MAX_CELLS, MAX_COLUMNS, Layout, Sheet

_BATCH_ROWS = 1000
_MISSING = ("nan", "None", "<NA>", "NaT")


class Columns(Protocol):
    """A dict of columns, or a pandas DataFrame."""

    def items(self) -> Iterable[tuple[Any, Any]]: ...


Table = str | PathLike[str] | Columns


def read_columns(table: Columns, source: str, layout: Layout) -> Sheet:
    """A column of vectors, such as obs, becomes obs_0, obs_1, ... `source` names the table in messages."""
    named = _named(table, source)
    headings, lengths = [heading for heading, _ in named], {len(column): heading for heading, column in named}
    if missing := layout.missing(headings):
        raise InputError(f"{source} has no column {' or '.join(missing)}. It has: {', '.join(headings)[:200]!r}.")
    if len(lengths) > 1:
        counts = ", ".join(f"{heading} has {length:,}" for length, heading in lengths.items())
        raise InputError(f"The columns of {source} differ in their number of rows: {counts}.")
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(headings):,} columns; the limit is {MAX_COLUMNS:,}.")
    rows, max_rows = max(lengths), min(layout.max_rows, MAX_CELLS // len(headings))
    if not 0 < rows <= max_rows:
        raise InputError(f"{source} has {rows:,} rows, and must have from 1 to {max_rows:,}.")
    sheet = Sheet(source, None, headings, layout)
    for first in range(0, rows, _BATCH_ROWS):
        stop = min(first + _BATCH_ROWS, rows)
        sheet.extend(range(first, stop), (list(map(_cell, column[first:stop].tolist())) for _, column in named))
    return sheet


def _named(table: Any, source: str) -> list[tuple[str, NDArray[Any]]]:
    if not hasattr(table, "items"):
        raise InputError(
            f"{source} must be a path, a pandas DataFrame or a dict of columns, not {type(table).__name__}."
        )
    named = []
    for heading, values in table.items():
        try:
            column = np.asarray(values, object if isinstance(values, list | tuple) else None)
            if column.dtype == object and np.ndim(next(column.flat, 0)):  # as a DataFrame holds vectors
                column = np.stack(list(column))
            width = column[:1].size
        except (ValueError, IndexError):
            raise InputError(f"{heading} in {source} must hold one value, or one vector, for each row.") from None
        parts = column.reshape(len(column), width).T
        named += [(str(heading), column)] if column.ndim == 1 else [(f"{heading}_{i}", p) for i, p in enumerate(parts)]
    return named


def _cell(value: object) -> str:
    text = str(value)
    return "" if text in _MISSING and not isinstance(value, str) else text
