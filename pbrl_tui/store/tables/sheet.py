"""A CSV file as columns of text or numbers, with the line that each row came from."""

import csv
import gzip
import io
import math
import re
import unicodedata
import zlib
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pbrl_tui.errors import InputError
from pbrl_tui.reward.steps import Floats
from pbrl_tui.store.tables.writing import unguarded

MOST_BYTES = 4 * 10**9
MOST_CELLS = 200_000_000
MOST_COLUMNS = 5000
MOST_TITLE_LINES = 100
LONGEST_LINE = 2**20

_BATCH_ROWS = 250  # few enough to stay in the processor's cache, and never to wake the garbage collector
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_DRESSED_NUMBER = re.compile(r"[-+($€£]*\d[\d.,\s]*\D{0,8}$|(array|tensor)?[\[(]+\s*-?\d")  # 12%, 0.5 m, [1, 2]
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

Row = tuple[int, list[str]]


def folded(heading: str) -> str:
    """A heading without its letter case, spacing and punctuation: ' Left start' is left_start."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def number(cell: str) -> float:
    """A cell's value, with either decimal mark, or NaN."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return _WORDS.get(cell.strip().lower(), math.nan)


class Sheet:
    """The table under the first line that has all the `required` headings.

    Columns whose folded heading is among `texts` are kept as text, and the rest as numbers.
    """

    def __init__(self, path: Path, required: Sequence[str], texts: Collection[str], most_rows: int) -> None:
        self.path = path
        rows = _rows(path, most_rows + MOST_TITLE_LINES)
        self.header_line, self.headings = self._find_header(rows, required)
        self._texts: dict[int, list[str]] = {i: [] for i, name in enumerate(self.headings) if folded(name) in texts}
        self._numbers = {i: array("d") for i in range(len(self.headings)) if i not in self._texts}
        self._faults: dict[int, tuple[int, str]] = {}
        self._marks: dict[str, tuple[int, str]] = {}
        self._words: dict[int, str] = {}
        width = len(self.headings)
        most_rows = min(most_rows, MOST_CELLS // width)
        too_long = InputError(f"{path} has over {most_rows:,} rows, the limit for this table. Use part of it.")
        if _plainly_longer(path, most_rows + MOST_TITLE_LINES):
            raise too_long
        lines: list[int] = []
        tidy = cache(lambda cell: unguarded(unicodedata.normalize("NFC", cell.strip())))
        while batch := list(islice(rows, _BATCH_ROWS)):
            at = [line for line, _ in batch]
            lines += at
            if len(lines) > most_rows:
                raise too_long
            grid = [row[1] if len(row[1]) == width else self._fitted(row) for row in batch]
            for column, cells in enumerate(zip(*grid, strict=True)):
                if column in self._texts:
                    self._texts[column] += map(tidy, cells)
                else:
                    self._numbers[column].frombytes(self._convert(column, cells, at).tobytes())
        if not lines:
            raise self.error(self.header_line, "There are no rows below the header.")
        self.lines = np.array(lines)
        for words in self._texts.values():
            self.check(
                np.array(["\0" not in word for word in words]), lambda _: "A NUL byte: the file is damaged here."
            )

    def error(self, line: int, message: str) -> InputError:
        shown = "".join(letter if letter.isprintable() else " " for letter in message)
        return InputError(f"{self.path}, line {line}: {shown}")

    def find(self, name: str) -> int | None:
        """The column with this folded heading."""
        found = [i for i, heading in enumerate(self.headings) if folded(heading) == name]
        if len(found) > 1:
            raise self.error(self.header_line, f"Two columns are called {name}. Remove or rename one.")
        return found[0] if found else None

    def text(self, name: str) -> list[str] | None:
        column = self.find(name)
        return None if column is None else self._texts[column]

    def prose(self, column: int) -> str | None:
        """One of the column's cells, if it holds words and no number at all."""
        if column not in self._words or not np.isnan(self._numbers[column]).all():
            return None
        return None if _DRESSED_NUMBER.match(self._words[column]) else self._words[column]

    def numbers(self, column: int) -> Floats:
        """A column in which every cell must be a finite number."""
        if column in self._faults:
            line, cell = self._faults[column]
            found = f"is {cell[:40]!r}, which is not a finite number" if cell else "is empty"
            raise self.error(line, f"{self.headings[column]} {found}. Each cell needs one plain number.")
        self._check_marks()
        return np.frombuffer(self._numbers[column])

    def check(self, sound: np.typing.NDArray[np.bool_], complaint: Callable[[int], str]) -> None:
        """Raise the `complaint` about the first row that is not `sound`."""
        if not sound.all():
            row = int(sound.argmin())
            raise self.error(self.lines[row], complaint(row))

    def _find_header(self, rows: Iterator[Row], required: Sequence[str]) -> Row:
        seen: list[Row] = []
        for line, cells in islice(rows, MOST_TITLE_LINES):
            if len(cells) > MOST_COLUMNS:
                raise self.error(line, f"There are {len(cells):,} columns; the limit is {MOST_COLUMNS:,}.")
            while not cells[-1].strip():
                cells.pop()
            if len(cells) > 1 and set(required) <= set(map(folded, cells)):
                return line, [unguarded(cell.strip()) for cell in cells]
            seen.append((line, cells))
        if not seen:
            raise InputError(f"{self.path} is empty.")
        line, cells = max(seen, key=lambda row: (len(set(required) & set(map(folded, row[1]))), len(row[1])))
        missing = " or ".join(name for name in required if name not in map(folded, cells)) or "besides that one"
        raise self.error(line, f"There is no column {missing}. This line has: {', '.join(cells)[:200]!r}.")

    def _fitted(self, row: Row) -> list[str]:
        """The cells of a row that is not as wide as the header, if all that it has too many are empty."""
        (line, cells), width = row, len(self.headings)
        if len(cells) < width or "".join(cells[width:]).strip():
            counts = f"The header has {width} cells and this row has {len(cells)}"
            raise self.error(line, f"{counts}: {', '.join(cells)[:80]!r}. Correct or remove the row.")
        return cells[:width]

    def _convert(self, column: int, cells: Sequence[str], lines: Sequence[int]) -> Floats:
        joined = "\0".join(cells)
        try:
            values = np.array(joined.replace(",", ".").split("\0") if "," in joined else cells, np.float64)
            values = values.reshape(len(cells))
        except ValueError:
            values = np.array([number(cell) for cell in cells])
            if word := next(filter(None, map(str.strip, cells)), None):
                self._words.setdefault(column, word)
        finite = np.isfinite(values)
        if not finite.all():
            first = int(finite.argmin())
            self._faults.setdefault(column, (lines[first], cells[first].strip()))
        if any(mark in joined and kind not in self._marks for mark, kind in ((".", "point"), (",", "comma"))):
            for row in np.flatnonzero(finite).tolist():
                cell = cells[row].strip()
                if "." in cell or "," in cell:
                    kind = "point" if "." in cell else "either" if _THOUSANDS.fullmatch(cell) else "comma"
                    self._marks.setdefault(kind, (lines[row], cell))
        return values

    def _check_marks(self) -> None:
        """1,250 is 1.25 only in a table that has plain decimal commas, and no points."""
        comma, point = self._marks.get("comma") or self._marks.get("either"), self._marks.get("point")
        fix = "Save the numbers with one decimal mark and no thousands separator."
        if comma and point:
            raise self.error(comma[0], f"{comma[1]} has a comma, but {point[1]} on line {point[0]} has a point. {fix}")
        if comma and "comma" not in self._marks:
            raise self.error(comma[0], f"The comma in {comma[1]} may mark decimals or thousands. {fix}")


def _plainly_longer(path: Path, lines: int) -> bool:
    """Counting line ends is far quicker than reading rows, but a pipe or a gzipped file can only be read."""
    if not path.is_file() or path.suffix.lower() == ".gz" or path.stat().st_size <= lines:
        return False
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 2**20), b"")) > lines


def _rows(path: Path, most_lines: int) -> Iterator[Row]:
    """Each row that has something in it, with its line."""
    import chardet
    import clevercsv

    line = 0
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**9} GB. Use part of it.")
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as raw:
            file = io.BufferedReader(raw, LONGEST_LINE)
            encoding = chardet.detect(file.peek(), include_encodings=_ENCODINGS)["encoding"]
            if not encoding:
                raise InputError(f"{path} is not a text file. Save the table as CSV.")
            text = io.TextIOWrapper(file, encoding.replace("ascii", "utf-8"))
            lines = iter(partial(text.readline, LONGEST_LINE), "")
            head = list(islice(lines, MOST_TITLE_LINES))
            sample = "".join(head)[:20_000].replace("\0", "") or ","
            dialect = clevercsv.Detector().detect(sample, delimiters=",;\t| ")
            delimiter = (dialect and dialect.delimiter) or ","
            reader = csv.reader(chain(head, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
            for cells in reader:
                if cells and (cells[0].strip() or any(map(str.strip, cells))):
                    yield line + 1, cells
                line = reader.line_num
                if line > 2 * most_lines:
                    raise InputError(f"{path} has over {2 * most_lines:,} lines, the limit for this table.")
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: A quote is misplaced or never closed ({error}).") from None
    except UnicodeError:
        raise InputError(f"{path}, after line {line}: The text is not UTF-8. Save the table as CSV UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} could not be read: {getattr(error, 'strerror', None) or error}.") from None
