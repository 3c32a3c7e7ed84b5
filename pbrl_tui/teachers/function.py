"""A teacher that is the user's own function."""

from collections.abc import Callable, Mapping
from numbers import Real

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError
from pbrl_tui.store.run import Run
from pbrl_tui.teachers.simulated import rows_of

Judge = Callable[[Mapping[str, Floats], Mapping[str, Floats]], float | None]
"""Takes two clips, each a column for every feature. Gives the chance that the first is better, or None to skip."""


def answer(run: Run, judge: Judge, steps: Steps) -> None:
    """Label the waiting pairs. Each label is stored as it is given, since a judge may be slow, or fail on the next."""
    for pair in run.labels.waiting():
        said = judge(*({name: column[rows] for name, column in steps.columns.items()} for rows in rows_of(steps, pair)))
        if said is not None and not (isinstance(said, Real | np.bool_) and 0 <= float(said) <= 1):
            raise InputError(f"The teacher returned {said!r}. Return 1 for left, 0 for right, 0.5 for a tie, or None.")
        run.labels.answer(pair.id, None if said is None else float(said), run.meta.settings["rater"] or "function")
