"""The figures of a coached run, after figures 4 to 6 of Arumugam et al. (2019)."""

from collections.abc import Iterator

import numpy as np

from pbrl_tui.explain.figures import Plot, learning_curve, series, trend
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import Run

STRETCH = 50
"""Steps over which cues are counted."""
MAX_MEASURES = 6


def cue_counts(run: Run) -> dict[str, int] | None:
    if run.kind != "coach":
        return None
    signs = [cue.sign for cue in CueLog(run).cues()]
    return {"good": signs.count(1), "bad": signs.count(-1)}


def coaching_charts(run: Run, *, reveal: bool) -> Iterator[Plot]:
    log = CueLog(run)
    if reveal and (returns := [value for _, value in run.metric("return")]):
        yield learning_curve("Return", "the environment's own reward", returns)
    if cues := log.cues():
        stretches = np.array([cue.step // STRETCH for cue in cues])
        good = np.array([cue.sign > 0 for cue in cues])
        starts = STRETCH * np.arange(max(len(log.column("episode")) // STRETCH, stretches.max()) + 1)
        kinds = {"good": good, "bad": ~good}
        drawn = [series(name, starts, np.bincount(stretches, each, len(starts))) for name, each in kinds.items()]
        yield Plot("Cues", f"The coach's cues in every {STRETCH} steps.", "step", "cues", drawn)
    for name, values in list(log.measures().items())[:MAX_MEASURES]:
        note = "As the environment's info gives it."
        yield Plot(name, note, "step", name, [trend(values.astype(np.float64), 400)])
