"""From steps and labels to rules, by either learner."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbrl_tui.data.arrays import Floats, Mask
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.reward import normalise as finish
from pbrl_tui.reward import paper
from pbrl_tui.reward.dataset import PreferenceDataset, axes_of
from pbrl_tui.reward.editing.constraints import Constraints, not_finite
from pbrl_tui.reward.smooth import learner as smooth
from pbrl_tui.reward.smooth import potential as merit
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.text import write
from pbrl_tui.reward.tree import Tree, flat
from pbrl_tui.settings import Learning, Training

_THREADS = ThreadpoolController()  # sums split between threads would depend on how many there are


@dataclass(frozen=True)
class FitResult:
    tree: Tree
    record: dict[str, Any]
    """Plain data: the `tree`, the `curve` of loss with 1, 2, ... leaves, the tree's `loss`, and the `scale`."""
    features: tuple[str, ...]
    constraints: Constraints
    """Those that were given, with any features that this fit defined."""
    model: Model | None

    def text(self, env: str | None = None, horizon: int | None = None, revision: int | None = None) -> str:
        """The rules file."""
        header = {"env": env, "horizon": horizon, "revision": revision}
        return write(self.tree, self.features, self.constraints, header)

    def optimistic_returns(self, steps: Steps, clips: Sequence[Clip], optimism: float) -> Floats:
        """Each clip's return by the rules, plus this many of their standard deviations."""
        problem = self._unpinned(steps, clips)
        means, spreads = np.array([leaf[:2] for leaf in self.tree.leaves.values()]).T
        return problem.known + paper.optimistic_returns(finish.counts(self.tree, problem), means, spreads**2, optimism)

    def utilities(self, steps: Steps, clips: Sequence[Clip]) -> tuple[Floats, Floats] | None:
        """The mean and covariance of the clips' worth, in units of the rater's noise; None without a model."""
        if not self.model:
            return None
        problem, scale = self._unpinned(steps, clips), self.record["scale"]
        mean, covariance = self.model.utilities(problem)
        return mean + scale["unit"] * (problem.known + scale["level"] * problem.totals()), covariance

    def _unpinned(self, steps: Steps, clips: Sequence[Clip]) -> PreferenceDataset:
        """The steps of `clips` that no pin decides, and what pins add to each. `steps` may be newer than the fit."""
        steps = _derive(steps, self.constraints)
        problem = PreferenceDataset.of(steps, [], [], clips)
        pinned, values = _pins(steps, self.constraints)
        return replace(problem, columns=steps.columns, known=problem.totals(values)).only(~pinned & problem.shown)


def fit(
    steps: Steps,
    labels: Sequence[Label],
    settings: Learning,
    *,
    constraints: Constraints | None = None,
    actions: Collection[str] = (),
    previous: Mapping[str, Any] | None = None,
) -> FitResult:
    """Learn a tree. `actions` names the features that are actions; `previous` is the last fit's record."""
    constraints = (constraints or Constraints()).without_learnt()
    constraints.rules.require(steps.columns)
    recorded = steps
    steps, whole = _posed(recorded, labels, settings, constraints, actions)
    existing = Tree.from_record(previous["tree"]) if previous and not settings.regrow else flat()
    pins = constraints.pins
    # Rewards are standardised over these episodes, which stop growing at the first pin.
    reference = (previous["scale"]["episodes"] if pins and previous else 0) or steps.episodes

    with _THREADS.limit(limits=1):
        tree, curve, model = _learn(whole, settings, existing)
        if model and _open_to_merit(settings, constraints) and (found := merit.find(model, whole, steps)):
            learnt = {line.split()[1]: line for line in found}
            constraints = replace(constraints, features={**learnt, **constraints.features}, learnt=tuple(learnt))
            steps, whole = _posed(recorded, labels, settings, constraints, actions)
            tree, curve, model = _learn(whole, settings, existing)
        origin, unit = finish.scale(tree, whole, reference)
        problem, level = whole, 0.0
        if pins:
            # The fit without pins says what a unit of reward is worth to the rater, and where the other steps lie.
            # Were their level fitted again, it would follow any pin that the labels dispute, and so undo it.
            pinned, values = _pins(steps, constraints)
            problem = whole.only(~pinned)
            level, spread = _moments(tree.rescaled(origin, unit), problem)
            problem = replace(problem, known=unit * whole.totals(np.where(pinned, values, level)))
            tree, curve, model = _learn(problem, settings, existing)
            mean, deviation = _moments(tree, problem)
            stretch = deviation / spread if spread > 0.1 and deviation > 1e-12 else unit
            tree = tree.rescaled(mean - stretch * level, stretch)
        else:
            tree = tree.rescaled(origin, unit)
        tree = finish.shortened(tree, problem)
    first = None if constraints.complete else len(pins) + 1
    tree = finish.numbered(tree, problem, whole.weights.sum(), first)
    record = {
        "learner": settings.learner,
        "tree": tree.to_record(),
        "curve": curve,
        "loss": curve[min(len(tree.leaves), len(curve)) - 1] if curve else None,
        "scale": {"origin": origin, "unit": unit, "level": level, "episodes": reference},
    }
    return FitResult(tree, record, recorded.features, constraints, model)


def _open_to_merit(settings: Learning, constraints: Constraints) -> bool:
    """Not if the person has listed the features, pinned every step, or has a feature for what a step changes."""
    if settings.features or constraints.complete:
        return False
    return not any(
        name.text.startswith("next.") for each in constraints.rules.derived.values() for name in each.names()
    )


def _posed(
    steps: Steps, labels: Sequence[Label], settings: Learning, constraints: Constraints, actions: Collection[str]
) -> tuple[Steps, PreferenceDataset]:
    """`steps` with the derived features, and the problem that they pose."""
    steps = _derive(steps, constraints)
    return steps, PreferenceDataset.of(
        steps, axes_of(steps.columns, _allowed(steps, settings, constraints), actions), labels
    )


def _learn(problem: PreferenceDataset, settings: Learning, existing: Tree) -> tuple[Tree, list[float], Model | None]:
    if not (problem.shown & ~problem.ended).any():
        return flat(), [], None
    if settings.learner == "paper":
        most = settings.max_rules or paper.MAX_RULES
        return *paper.learn(problem, existing, most, settings.epsilon, settings.alpha), None
    return smooth.learn(problem, settings.max_rules or smooth.MAX_RULES, getattr(settings, "gamma", Training.gamma))


def _moments(tree: Tree, problem: PreferenceDataset) -> tuple[float, float]:
    rewards = tree.rewards(problem.columns)
    return (float(rewards.mean()), float(rewards.std())) if len(rewards) else (0.0, 0.0)


def _derive(steps: Steps, constraints: Constraints) -> Steps:
    derived = constraints.rules.derive(steps.columns)
    return replace(steps, columns={**steps.columns, **derived}, features=(*steps.features, *derived))


def _allowed(steps: Steps, settings: Learning, constraints: Constraints) -> list[str]:
    """The features that the learner may split on."""
    for name in settings.features:
        if name not in steps.columns:
            hint = suggest(name, steps.columns) or f" There are {', '.join(steps.features)}."
            raise InputError(f"features names {name!r}, which is not a feature.{hint}")
    # A learnt merit counts only by its change.
    barred = ("ended", *constraints.ignored, *constraints.learnt[:1])
    allowed = [name for name in settings.features or steps.features if name.removeprefix("next.") not in barred]
    for name in allowed:
        if refusal := not_finite(name, steps.columns[name], steps):
            raise InputError("The rules cannot be learnt, since {}. {}".format(*refusal))
    return list(dict.fromkeys(allowed))


def _pins(steps: Steps, constraints: Constraints) -> tuple[Mask, Floats]:
    """Which rows a pinned rule decides, and their rewards; 0 for the others."""
    index, values = constraints.rules.evaluate(steps.columns)
    # The last place is for index -1, an absorbing state that no rule matches.
    return np.array([*(rule.pinned for rule in constraints.rules.rules), constraints.complete])[index], values
