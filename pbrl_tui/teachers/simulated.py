"""The six simulated teachers of B-Pref (Lee et al. 2021). They see the true reward.

B-Pref's noise and thresholds depend on the reward's units and sign. Ours follow the spread of the returns instead.
"""

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError
from pbrl_tui.store.labels import Pair
from pbrl_tui.store.run import Run

MISTAKES = 0.1
MEMORY = 0.9
THRESHOLD = 0.1
NOISE = 0.25


def judge(teacher: str, left: Floats, right: Floats, returns: Floats, rng: np.random.Generator) -> float | None:
    """The preference between two clips, given each step's true reward and the `returns` of all the clips shown so far.

    None is "cannot tell".
    """
    if teacher == "myopic":  # the last step counts most
        left, right = (rewards * MEMORY ** np.arange(len(rewards))[::-1] for rewards in (left, right))
    lead = left.sum() - right.sum()
    if teacher == "noisy":  # Bradley-Terry
        lead += rng.logistic(scale=NOISE * returns.std())
    if teacher == "mistake" and rng.random() < MISTAKES:
        lead = -lead
    if teacher == "equal" and abs(lead) < THRESHOLD * returns.std():
        return 0.5
    if teacher == "skip" and max(left.sum(), right.sum()) < returns.min() + THRESHOLD * np.ptp(returns):
        return None
    return float(1 + np.sign(lead)) / 2


def rows_of(steps: Steps, pair: Pair) -> list[Ints]:
    """The rows of each clip, with an absorbing state's row once for every step spent in it."""
    spans = zip(*steps.spans(pair.clips), strict=True)
    return [np.append(np.arange(first, stop), np.full(absorbing, stop)) for first, stop, absorbing in spans]


def answer(run: Run, name: str, seed: int) -> None:
    """Label the waiting pairs as the teacher of this name would."""
    if not (waiting := run.labels.waiting()):
        return
    recording = run.episodes.recording()
    truth, steps = recording.true_rewards(run.truth), recording.steps()
    if truth is None or not np.isfinite(truth).all():
        fault = "missing" if truth is None else "NaN or infinite"
        raise InputError(
            f"The {name} teacher judges by the true reward, which is {fault} in these episodes. "
            "Give it rules to judge by, with --set truth=RULES, or label the pairs yourself."
        )
    returns = steps.totals(truth, [clip for pair in run.labels.offered() for clip in (pair.left, pair.right)])
    with run.database.transaction():
        for pair in waiting:
            left, right = (truth[rows] for rows in rows_of(steps, pair))
            preference = judge(name, left, right, returns, np.random.default_rng([seed, pair.id]))
            run.labels.answer(pair.id, preference, f"simulated {name}")
