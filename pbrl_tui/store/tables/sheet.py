"""A table as columns of text or numbers, with the line that each row came from."""

import logging
import math
import re
import unicodedata
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from pbrl_dsl import printable
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.bookkeeping import words
from pbrl_tui.errors import InputError
from pbrl_tui.store.tables.writing import unguarded

_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_DRESSED_NUMBER = re.compile(r"[-+−($€£']*\d[\d.,\s]*\D{0,8}$|(array|tensor)?[\[(]+\s*-?\d")  # 12%, 0.5 m, [1, 2]
_SPACES = str.maketrans("\xa0\u2007\u2009\u202f", "    ", "\u200b\u2060\ufeff")  # no-break, then zero-width
_MARKS = {",": "comma", ".": "point"}

MAX_CELLS = 200_000_000
MAX_COLUMNS = 5000
THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Layout:
    """The columns that have a meaning in one kind of table."""

    spellings: Mapping[str, str]
    """For each column, the other headings that it may have, folded, the likeliest first."""
    required: Sequence[str]
    texts: Collection[str]
    """The columns that are kept as text. All others hold numbers."""
    max_rows: int

    def find(self, headings: Sequence[str]) -> dict[str, int]:
        """Where each of the columns is, if it is there."""
        places = {folded(heading): column for column, heading in enumerate(headings)}
        return {
            name: places[spelling]
            for name, others in self.spellings.items()
            for spelling in reversed([name, *others.split()])
            if spelling in places
        }

    def missing(self, headings: Sequence[str]) -> list[str]:
        found = self.find(headings)
        return [name for name in self.required if name not in found]


def folded(heading: str) -> str:
    """A heading without its letter case, spacing and punctuation: ' Left start' and leftStart are left_start."""
    return "_".join(words(heading))


def tidied(cell: str) -> str:
    """Text in one form for all that look alike."""
    return unicodedata.normalize("NFC", cell).translate(_SPACES).strip()


def number(cell: str) -> float:
    """A cell's value, with either decimal mark, or NaN."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return _WORDS.get(cell.strip().lower(), math.nan)


def fault(source: object, line: int, message: str) -> InputError:
    return InputError(f"{source}, line {line}: {printable(message)}")


class Sheet:
    """Columns under their headings. `decimal_point` says that a point can only be a decimal mark in this source.

    A table in memory has no `header_line`, and its `lines` are the numbers of its rows, from 0.
    """

    def __init__(
        self,
        source: str,
        header_line: int | None,
        headings: Sequence[str],
        layout: Layout,
        *,
        decimal_point: bool = True,
    ) -> None:
        self._tidied = cache(lambda cell: unguarded(tidied(cell)))
        self.source, self.header_line, self.headings = source, header_line, list(map(self._tidied, headings))
        self.known = layout.find(self.headings)
        """The place of each of the layout's columns that the table has."""
        self.lines = array("q")
        for name, column in self.known.items():
            if list(map(folded, self.headings)).count(folded(self.headings[column])) > 1:
                raise self.error(header_line, f"Two columns are called {name}. Remove or rename one.")
        self._texts: dict[int, list[str]] = {column: [] for name, column in self.known.items() if name in layout.texts}
        self._numbers = {column: array("d") for column in range(len(headings)) if column not in self._texts}
        self._faults: dict[int, tuple[int, str]] = {}
        self._words: dict[int, str] = {}
        self._marks: dict[int, dict[tuple[str, bool], tuple[int, str]]] = {column: {} for column in self._numbers}
        self._decimal_point = decimal_point

    def extend(self, lines: Sequence[int], columns: Iterable[Sequence[str]]) -> None:
        """Add rows, given as the cells of each column."""
        self.lines.extend(lines)
        for column, cells in enumerate(columns):
            if column in self._texts:
                self._texts[column] += map(self._tidied, cells)
            else:
                self._numbers[column].frombytes(self._convert(column, cells, lines).tobytes())

    def place(self, line: int) -> str:
        return f"{'row' if self.header_line is None else 'line'} {line}"

    def error(self, line: int | None, message: str) -> InputError:
        return InputError(f"{self.source}{'' if line is None else f', {self.place(line)}'}: {printable(message)}")

    def tell(self, message: str) -> None:
        logging.getLogger(__name__).warning("%s: %s", self.source, message)

    def tell_spellings(self) -> None:
        """Say which columns were found under other headings."""
        found = {name: self.headings[column] for name, column in self.known.items()}
        if others := [f"{heading!r} as {name}" for name, heading in found.items() if folded(heading) != name]:
            self.tell(f"read {', '.join(others)}.")

    def text(self, name: str) -> list[str]:
        """The cells of one of the layout's columns, or empty ones if the table lacks it."""
        cells = self._texts[self.known[name]] if name in self.known else [""] * len(self.lines)
        if damaged := next((cell for cell in dict.fromkeys(cells) if "\0" in cell), None):
            raise self.error(self.lines[cells.index(damaged)], "A NUL byte: the file is damaged here.")
        return cells

    def prose(self, column: int) -> str | None:
        """One of the column's cells, if it holds words and no number at all."""
        if column not in self._words or not np.isnan(self._numbers[column]).all():
            return None
        return None if _DRESSED_NUMBER.match(self._words[column]) else self._words[column]

    def values(self, column: int) -> Floats:
        """A column as it stands, with NaN for each cell that is not a number."""
        if column in self._texts:
            return np.array(list(map(number, self._texts[column])))
        return np.frombuffer(self._numbers[column])

    def numbers(self, column: int) -> Floats:
        """A column in which every cell must be a finite number."""
        if column in self._faults:
            line, cell = self._faults[column]
            found = f"is {cell[:40]!r}, which is not a finite number" if cell else "is empty"
            raise self.error(line, f"{self.headings[column]} {found}. Each cell needs one plain number.")
        return self.values(column)

    def check(self, sound: np.typing.NDArray[np.bool_], complaint: Callable[[int], str]) -> None:
        """Raise the `complaint` about the first row that is not `sound`."""
        if not sound.all():
            row = int(sound.argmin())
            raise self.error(self.lines[row], complaint(row))

    def check_marks(self, columns: Iterable[int]) -> None:
        """These columns have one decimal mark. 1,250 and 1.250 are 1.25 only if some other cell shows that."""
        seen = {kind: place for column in columns for kind, place in self._marks.get(column, {}).items()}
        marks = {mark: seen[mark, plain] for mark, plain in sorted(seen)}
        fix = "Save the numbers with one decimal mark and no thousands separator"
        if len(marks) > 1:
            (line, comma), (other, point) = marks[","], marks["."]
            raise self.error(line, f"{comma} has a comma, but {point} on {self.place(other)} has a point. {fix}.")
        for mark, (line, cell) in marks.items():
            if (mark, True) not in seen:
                fix += ", and with commas between the cells" * (mark == ".")
                raise self.error(line, f"The {_MARKS[mark]} in {cell} may mark decimals or thousands. {fix}.")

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
        for mark in _MARKS:
            if mark in joined and (mark, True) not in self._marks[column]:
                for row in np.flatnonzero(finite).tolist():
                    if mark in (cell := cells[row].strip()):
                        plain = (mark == "." and self._decimal_point) or not THOUSANDS.fullmatch(cell)
                        self._marks[column].setdefault((mark, plain), (lines[row], cell))
        return values
