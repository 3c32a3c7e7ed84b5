"""The figures of a script's results."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.errors import InputError
from pbrl_tui.explain.evidence import Evidence
from pbrl_tui.explain.figures import Bars, Plot, Series
from pbrl_tui.explain.outcome import taught_by_person
from pbrl_tui.store.run import Run, find_runs

RESULTS = "results.json"
FORMAT = 1
POINTS = 25
MAX_CURVES = 8


def read_results(folder: Path) -> dict[str, Any]:
    try:
        results: dict[str, Any] = json.loads((folder / RESULTS).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / RESULTS} could not be read: {error}") from error
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise InputError(f"{folder / RESULTS} is not in a format that this pbrl knows.")
    return results


def setting(where: Mapping[str, object]) -> str:
    return ", ".join(f"{axis} = {value}" for axis, value in where.items()) or "all"


def cell_runs(folder: Path, cell: Mapping[str, Any]) -> list[Path]:
    return [] if cell["error"] else sorted(find_runs(folder / cell["folder"]))


def sweep_charts(folder: Path, results: Mapping[str, Any], *, reveal: bool) -> Iterator[Bars | Plot]:
    for measure in results["headline"]:
        if rows := [row for row in results["table"] if row["measure"] == measure and row["mean"] is not None]:
            ranges = [None if row["low"] is None else (row["low"], row["high"]) for row in rows]
            note = "The mean over seeds, with its 95% interval."
            names, means = [setting(row["where"]) for row in rows], [row["mean"] for row in rows]
            yield Bars(measure, note, measure, names, means, ranges=ranges)
    curves: dict[str, dict[str, list[tuple[list[int], Floats]]]] = defaultdict(lambda: defaultdict(list))
    for cell in results["cells"]:
        for run in map(Run, cell_runs(folder, cell)):
            shown = reveal or not taught_by_person(run)
            if shown and any(steps := run.episodes.ended_at()) and (truth := Evidence(run).truth):
                where = setting({axis: cell["where"][axis] for axis in results["axes"] if axis in cell["where"]})
                curves[run.folder.name][where].append((steps, truth.returns[: len(steps)]))
            run.database.close()
    for step, settings in curves.items():
        note = "The true return while training: the mean over seeds, and one standard deviation to either side."
        drawn = [_over_seeds(name, seeds) for name, seeds in list(settings.items())[:MAX_CURVES]]
        yield Plot(f"Learning curves of {step}", note, "step", "true return", drawn)


def _over_seeds(name: str, seeds: list[tuple[list[int], Floats]]) -> Series:
    edges = np.linspace(0, min(steps[-1] for steps, _ in seeds), POINTS + 1)
    counts = np.array([np.histogram(steps, edges)[0] for steps, _ in seeds])
    sums = np.array([np.histogram(steps, edges, weights=returns)[0] for steps, returns in seeds])
    full = counts.all(axis=0)
    means = sums[:, full] / counts[:, full]
    return Series(name, edges[1:][full], means.mean(axis=0), "line", means.std(axis=0))
