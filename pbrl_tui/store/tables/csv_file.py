"""From the bytes of a CSV file to its cells."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from pbrl_tui.errors import InputError
from pbrl_tui.store.tables.sheet import MAX_CELLS, MAX_COLUMNS, Layout, Sheet, fault

MAX_BYTES = 4 * 10**9
MAX_TITLE_LINES = 100

_BATCH_ROWS = 250  # few enough to stay in the processor's cache, and never to wake the garbage collector
_BLOCK = 2**20

Row = tuple[int, list[str]]


def read_csv(path: Path, layout: Layout) -> Sheet:
    """The table under the first line that has all the headings that `layout` requires."""
    try:
        return _sheet(path, _bytes(path), layout)
    except UnicodeError:
        raise InputError(f"{path} is not a text file in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} could not be read: {getattr(error, 'strerror', None) or error}.") from None


def _sheet(path: Path, data: bytes, layout: Layout) -> Sheet:
    import chardet
    import clevercsv

    # A table has too few words to tell one code page from another, so the choice is among those that the manual names.
    supported = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=supported)["encoding"]
    text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8")  # chardet has no name for text with escape codes
    # The dialect is that of the header, which is near the top. Finding it takes half a second for each megabyte.
    dialect = clevercsv.Detector().detect(text.read(20_000).replace("\0", "") or ",", delimiters=",;\t| ")
    delimiter = (dialect and dialect.delimiter) or ","
    text.seek(0)
    rows = _rows(path, text, delimiter)
    line, headings = _header(path, rows, layout)
    max_rows = min(layout.max_rows, MAX_CELLS // len(headings))
    if (data.count(b"\n") or data.count(b"\r")) - line > max_rows:
        raise InputError(f"{path} has over {max_rows:,} rows, the limit for this table. Use part of it.")
    sheet = Sheet(str(path), line, headings, layout, decimal_point=delimiter == ",")
    while batch := list(islice(rows, _BATCH_ROWS)):
        grid = [row[1] if len(row[1]) == len(headings) else _fitted(path, row, len(headings)) for row in batch]
        sheet.extend([line for line, _ in batch], zip(*grid, strict=True))
    if not sheet.lines:
        raise sheet.error(line, "There are no rows below the header.")
    return sheet


def _bytes(path: Path) -> bytes:
    too_large = InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB. Use part of it.")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file, io.BytesIO() as data:
        for block in iter(partial(file.read, _BLOCK), b""):
            data.write(block)
            if data.tell() > MAX_BYTES:  # the size of a pipe or a gzipped file shows only now
                raise too_large
        return data.getvalue()


def _rows(path: Path, text: io.TextIOBase, delimiter: str) -> Iterator[Row]:
    """Each row that has something in it, with its line."""
    reader = csv.reader(
        iter(partial(text.readline, _BLOCK), ""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if cells and (cells[0].strip() or any(map(str.strip, cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise fault(path, line, f"A quote is misplaced or never closed ({error}).") from None


def _header(path: Path, rows: Iterator[Row], layout: Layout) -> Row:
    seen: list[Row] = []
    for line, cells in islice(rows, MAX_TITLE_LINES):
        if len(cells) > MAX_COLUMNS:
            raise fault(path, line, f"There are {len(cells):,} columns; the limit is {MAX_COLUMNS:,}.")
        while not cells[-1].strip():
            cells.pop()
        if len(cells) > 1 and not layout.missing(cells):
            return line, cells
        seen.append((line, cells))
    if not seen:
        raise InputError(f"{path} is empty.")
    line, cells = min(seen, key=lambda row: (len(layout.missing(row[1])), -len(row[1])))
    missing = " or ".join(layout.missing(cells)) or "besides that one"
    raise fault(path, line, f"There is no column {missing}. This line has: {', '.join(cells)[:200]!r}.")


def _fitted(path: Path, row: Row, width: int) -> list[str]:
    """The cells of a row that is not as wide as the header, if all that it has too many are empty."""
    line, cells = row
    if len(cells) < width or "".join(cells[width:]).strip():
        counts = f"The header has {width} cells and this row has {len(cells)}"
        raise fault(path, line, f"{counts}: {', '.join(cells)[:80]!r}. Correct or remove the row.")
    return cells[:width]
