"""CSV that a spreadsheet opens safely and that reads back exactly."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import TextIO

from pbrl_tui.store.files import replacing

_FORMULA = re.compile(r"'*\s*(?![-+]?\d+(\.\d+)?\Z)[-+=@]")
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')  # a spreadsheet may split on any of these, whatever we meant


def write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table. None is an empty cell; text that a spreadsheet would run as a formula gets a leading `'`."""
    file.write(",".join(map(_text, header)) + "\n")
    for row in rows:
        file.write(",".join([_text(c) if isinstance(c, str) else "" if c is None else str(c) for c in row]) + "\n")


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """A text file that replaces `path` once it is whole. A name that ends in .gz is compressed."""
    packed = path.suffix.lower() == ".gz"
    with replacing(path) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) if packed else nullcontext(file) as sink:
        text = io.TextIOWrapper(sink, "utf-8", newline="")
        try:
            yield text
        finally:
            text.detach()


def unguarded(cell: str) -> str:
    """A cell's text without the `'` that `write_rows` may have put before it."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


@lru_cache(4096)
def _text(cell: str) -> str:
    cell = "'" + cell if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
