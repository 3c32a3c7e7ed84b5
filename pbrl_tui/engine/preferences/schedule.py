"""When labels are asked for. Training never runs past a feedback session until its labels are in."""

import math
from typing import NamedTuple

import numpy as np

from pbrl_tui.reward.learners import learner_named
from pbrl_tui.reward.paper import batch_sizes
from pbrl_tui.settings import Teach

EPISODES_PER_LABEL = 2
MAX_STEPS_PER_LABEL = 1000
MIN_STEPS = 16_000
"""For up to two action dimensions. More of them take proportionally more experience."""
LABELLED_SHARE = 0.8
"""The last label comes this far through training, so some are left for behaviour that the agent finds late."""
FIRST_SHARE = 0.2
"""The share of the labels that goes on random episodes, within `FIRST_LABELS`."""
FIRST_LABELS = (4, 20)


class FeedbackSession(NamedTuple):
    """At `step`, with at least this many `episodes`, have `labels` labels in all; then refit."""

    step: int
    labels: int
    episodes: int = 0
    new_batch: bool = True
    """False for a later part of one of the paper's batches."""


def batched(settings: Teach) -> bool:
    """Whether labels are gathered and fitted only on the paper's schedule."""
    return learner_named(settings.learner).batched


def query_selection(settings: Teach) -> str:
    return settings.choice or learner_named(settings.learner).queries


def planned_steps(settings: Teach, horizon: int, start: FeedbackSession, action_size: int = 1) -> int:
    """How long a run that goes on from `start` trains, unless it is still improving then."""
    if settings.steps is not None:
        return settings.steps
    if batched(settings):
        return start.step + 2 * settings.label_episodes * horizon
    per_label = min(EPISODES_PER_LABEL * horizon, MAX_STEPS_PER_LABEL)
    return start.step + max(per_label * (settings.labels - start.labels), MIN_STEPS * max(action_size, 2) // 2)


def feedback_sessions(settings: Teach, horizon: int, start: FeedbackSession, planned: int) -> list[FeedbackSession]:
    """The sessions that spend the rest of the budget, between `start` and the `planned` last step."""
    budget = settings.labels - start.labels
    if budget <= 0:
        return []
    span = 0 if settings.from_ else max(planned - start.step, 0)
    plan = _paper(settings, budget, horizon, span) if batched(settings) else _steady(budget, span)
    return [each._replace(step=start.step + each.step, labels=start.labels + each.labels) for each in plan]


def _steady(budget: int, span: int) -> list[FeedbackSession]:
    """Evenly spaced sessions. Their number grows as the root of the budget, so refits never take over the time."""
    first = min(int(np.clip(math.ceil(FIRST_SHARE * budget), *FIRST_LABELS)), budget)
    count = min(round(1.5 * math.sqrt(budget)), budget - first)
    steps = np.linspace(0, LABELLED_SHARE * span, count + 1)
    return [
        FeedbackSession(int(s), round(n)) for s, n in zip(steps, np.linspace(first, budget, count + 1), strict=True)
    ]


def _paper(settings: Teach, budget: int, horizon: int, span: int) -> list[FeedbackSession]:
    """Section 4.5: a batch every f_l episodes, of the size in equation 14, with a refit every f_u labels.

    Offline there is one batch. Where `steps` is too short for n_max episodes, the batches come closer together.
    """
    sizes = [budget] if settings.from_ else batch_sizes(budget, settings.label_episodes, settings.batch_episodes)
    fits = span >= settings.label_episodes * horizon
    plan, total = [], 0
    for batch, size in enumerate(sizes, 1):
        episodes = min(batch * settings.batch_episodes, settings.label_episodes)
        step = min(episodes * horizon, span * batch // len(sizes))
        every = settings.refit_every or (math.ceil(budget / 10) if settings.from_ else budget)
        for done in range(0, size, every):
            plan.append(
                FeedbackSession(step, total + min(done + every, int(size)), episodes * fits, new_batch=not done)
            )
        total += int(size)
    return plan
