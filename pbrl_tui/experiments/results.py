"""What a script has come to: its steps, its cells, and their means over seeds."""

import io
import json
import math
import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pbrl_tui.store.files import write_text
from pbrl_tui.store.tables.writing import write_rows

FORMAT = 1
RESULTS = "results.json"


@dataclass
class CellResult:
    where: dict[str, str]
    folder: str
    error: str = ""
    measures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Expectation:
    text: str
    line: int
    where: dict[str, str]
    met: bool
    detail: str


@dataclass(frozen=True)
class Row:
    """A measure's mean over seeds, and its 95% interval by Student's t. One value has no interval."""

    where: dict[str, str]
    measure: str
    n: int
    mean: float | None
    low: float | None
    high: float | None
    failed: int


@dataclass
class Results:
    script: str
    steps: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    """The numbers that the lines outside any sweep reported, such as `score.return`."""
    cells: list[CellResult] = field(default_factory=list)
    expectations: list[Expectation] = field(default_factory=list)
    headline: list[str] = field(default_factory=list)
    """The measures that the script reads, or that score an agent."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What is wrong with the result of a step, such as an untrained agent. These fail nothing."""

    @property
    def succeeded(self) -> bool:
        return not self.failures()

    def failures(self) -> list[str]:
        found = [f"The cell {describe(cell.where)} failed. {cell.error}" for cell in self.cells if cell.error]
        for each in self.expectations:
            if not each.met:
                why = each.detail or "it is false"
                found.append(f"Line {each.line}: expect {each.text} failed{qualifier(each.where)}: {why}.")
        return found + self.problems

    @property
    def axes(self) -> list[str]:
        return list(dict.fromkeys(name for cell in self.cells for name in cell.where if name != "seed"))

    def table(self) -> list[Row]:
        groups: dict[tuple[tuple[str, str], ...], list[CellResult]] = {}
        for cell in self.cells:
            groups.setdefault(tuple(item for item in cell.where.items() if item[0] != "seed"), []).append(cell)
        rows = []
        for where, cells in groups.items():
            failed = sum(bool(cell.error) for cell in cells)
            for measure in dict.fromkeys(name for cell in cells for name in cell.measures) or [""]:
                sample = [cell.measures[measure] for cell in cells if measure in cell.measures]
                rows.append(Row(dict(where), measure, len(sample), *interval(sample), failed))
        return rows

    def data(self) -> dict[str, Any]:
        table = [asdict(row) for row in self.table()]
        return {"format": FORMAT, "succeeded": self.succeeded, "axes": self.axes, "table": table, **asdict(self)}

    def save(self, folder: Path) -> None:
        write_text(folder / RESULTS, json.dumps(self.data(), indent=1))
        if self.cells:
            write_text(folder / "results.csv", self.table_csv())
            write_text(folder / "cells.csv", self._cells_csv())

    def table_csv(self) -> str:
        axes, figures = self.axes, ["measure", "n", "mean", "low", "high", "failed"]
        rows = [[*map(row.where.get, axes), *(getattr(row, name) for name in figures)] for row in self.table()]
        return _csv([*axes, *figures], rows)

    def _cells_csv(self) -> str:
        axes = list(dict.fromkeys(name for cell in self.cells for name in cell.where))
        measures = list(dict.fromkeys(name for cell in self.cells for name in cell.measures))
        rows = [
            [*map(cell.where.get, axes), *map(cell.measures.get, measures), cell.folder, cell.error]
            for cell in self.cells
        ]
        return _csv([*axes, *measures, "folder", "error"], rows)


def describe(where: dict[str, str]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in where.items())


def qualifier(where: dict[str, str]) -> str:
    return f" for {describe(where)}" if where else ""


def interval(sample: list[float]) -> tuple[float | None, float | None, float | None]:
    """The mean, and the ends of its 95% confidence interval: ± t(0.975, n - 1) s / √n."""
    if len(sample) < 2:
        return next(iter(sample), None), None, None
    from scipy.special import stdtrit

    mean = statistics.fmean(sample)
    half_width = float(stdtrit(len(sample) - 1, 0.975)) * statistics.stdev(sample) / math.sqrt(len(sample))
    return mean, mean - half_width, mean + half_width


def _csv(header: list[str], rows: list[list[Any]]) -> str:
    text = io.StringIO()
    write_rows(text, header, rows)
    return text.getvalue()
