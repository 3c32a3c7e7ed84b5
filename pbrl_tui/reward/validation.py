"""How well a learner predicts labels that it was not given: K-fold cross-validation, split by pair of clips.

This estimates the agreement of rules learnt in that way with one more label, on a pair chosen as these were
(Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, section 7.10).
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.feedback import Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward import learners, protocol
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.settings import Learning

Learner = Callable[[Steps, Sequence[Label]], Rules]
FOLDS = 5
MANY_LABELS = 2000
"""From this many on, half of them teach nearly as much as all, so two folds will do."""
ROUNDING = 1e-12
"""Two returns tie if they differ by less than this share of all the reward on record."""


@dataclass(frozen=True)
class HeldOut:
    fold: Ints
    """(labels,) the fold of each."""
    rules: list[Rules]
    """For each fold, the rules learnt from all the others."""
    hits: Floats
    """(labels,) as `matches` gives them, each by the rules that were learnt without it."""

    @property
    def agreement(self) -> float | None:
        """The share of held-out labels that the rules predict. None if no label could be tested."""
        return mean_hit(self.hits)


def cross_validate(steps: Steps, labels: Sequence[Label], learner: Learner) -> HeldOut:
    """Predict each label by rules that were learnt without any label on the same two clips."""
    fold, problem = folds(labels), PreferenceDataset.of(steps, [], labels)
    hits, rules = np.full(len(labels), np.nan), list[Rules]()
    for held in range(fold.max() + 1 if fold.any() else 0):  # a single pair leaves nothing to learn from
        rules.append(learner(steps, [label for label, at in zip(labels, fold, strict=True) if at != held]))
        np.copyto(hits, matches(problem, rules[-1].evaluate(steps.columns)[1]), where=fold == held)
    return HeldOut(fold, rules, hits)


def learner_for(
    settings: Learning,
    constraints: Constraints | None = None,
    actions: Collection[str] = (),
    learner: protocol.Learner | None = None,
) -> Learner:
    """`learners.fit`, under the person's constraints.

    It starts afresh: an earlier tree to grow from would have seen the held-out labels.
    """
    return lambda steps, labels: Rules.parse(
        learners.fit(steps, labels, settings, constraints=constraints, actions=actions, learner=learner).text()
    )


def folds(labels: Sequence[Label]) -> Ints:
    """(labels,) Pairs are dealt to the folds in turn, so repeats of one, in either order, stay together."""
    pairs: dict[frozenset[object], int] = {}
    numbers = np.array([pairs.setdefault(frozenset(label[:2]), len(pairs)) for label in labels], np.int64)
    shuffled = np.random.default_rng(0).permutation(len(pairs))  # a table's order may follow a design
    return shuffled[numbers] % (FOLDS if len(labels) < MANY_LABELS else 2)


def return_differences(problem: PreferenceDataset, reward: Floats) -> Floats:
    """(labels,) the left clip's return less the right's, by a (rows,) reward. Exactly 0 for a tie."""
    differences = problem.differences(problem.totals(reward))
    return np.where(np.abs(differences) > ROUNDING * (np.abs(reward) @ problem.weights), differences, 0.0)


def matches(problem: PreferenceDataset, reward: Floats) -> Floats:
    """(labels,) 1 where the reward prefers the chosen clip, 0 the other, and ½ neither. NaN if none was chosen."""
    sides = np.sign(problem.preference - 0.5)
    return np.where(sides != 0, (1 + sides * np.sign(return_differences(problem, reward))) / 2, np.nan)


def mean_hit(hits: Floats) -> float | None:
    return None if np.isnan(hits).all() else float(np.nanmean(hits))
