"""From steps and labels to rules, by any learner."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbrl_tui.data.arrays import Floats, Mask
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.reward import normalise, paper
from pbrl_tui.reward.custom import Custom
from pbrl_tui.reward.dataset import PreferenceDataset, axes_of
from pbrl_tui.reward.editing.constraints import Constraints, not_finite
from pbrl_tui.reward.protocol import Learner, Learnt, UtilityModel
from pbrl_tui.reward.smooth.learner import Smooth
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.smooth.potential import find
from pbrl_tui.reward.text import write
from pbrl_tui.reward.tree import Tree, flat
from pbrl_tui.settings import Learning

LEARNERS: dict[str, Learner] = {"smooth": Smooth(), "paper": paper.Paper()}
_THREADS = ThreadpoolController()  # sums split between threads would depend on how many there are


@dataclass(frozen=True)
class FitResult:
    tree: Tree
    record: dict[str, Any]
    """Plain data: the `tree`, the `curve` of loss with 1, 2, ... leaves, the tree's `loss`, and the `scale`."""
    features: tuple[str, ...]
    constraints: Constraints
    """Those that were given, with any features that this fit defined."""
    model: UtilityModel | None

    def text(self, env: str | None = None, horizon: int | None = None, revision: int | None = None) -> str:
        """The rules file."""
        header = {"env": env, "horizon": horizon, "revision": revision}
        return write(self.tree, self.features, self.constraints, header)

    def optimistic_returns(self, steps: Steps, clips: Sequence[Clip], optimism: float) -> Floats:
        """Each clip's return by the rules, plus this many of their standard deviations."""
        dataset = self._unpinned(steps, clips)
        means, spreads = np.array([leaf[:2] for leaf in self.tree.leaves.values()]).T
        counts = normalise.counts(self.tree, dataset)
        return dataset.known + paper.optimistic_returns(counts, means, spreads**2, optimism)

    def utilities(self, steps: Steps, clips: Sequence[Clip]) -> tuple[Floats, Floats] | None:
        """The mean and covariance of the clips' utilities, in units of the rater's noise; None without a model."""
        if not self.model:
            return None
        dataset, scale = self._unpinned(steps, clips), self.record["scale"]
        mean, covariance = self.model.utilities(dataset)
        return mean + scale["unit"] * (dataset.known + scale["level"] * dataset.totals()), covariance

    def _unpinned(self, steps: Steps, clips: Sequence[Clip]) -> PreferenceDataset:
        """The steps of `clips` that no pin decides, and what pins add to each. `steps` may be newer than the fit."""
        steps = _derive(steps, self.constraints)
        dataset = PreferenceDataset.of(steps, [], [], clips)
        pinned, values = _pins(steps, self.constraints)
        return replace(dataset, columns=steps.columns, known=dataset.totals(values)).only(~pinned & dataset.shown)


def learner_named(name: str) -> Learner:
    """This imports nothing, so a learner of the user's own can learn only as `store.trust` gives it."""
    return LEARNERS.get(name) or Custom(name)


def fit(
    steps: Steps,
    labels: Sequence[Label],
    settings: Learning,
    *,
    constraints: Constraints | None = None,
    actions: Collection[str] = (),
    previous: Mapping[str, Any] | None = None,
    learner: Learner | None = None,
) -> FitResult:
    """`actions` names the features that are actions, `previous` is the last fit's record, and `learner` stands in for
    the one that `settings` names."""
    learner = learner or learner_named(settings.learner)
    constraints = (constraints or Constraints()).without_learnt()
    constraints.rules.require(steps.columns)
    recorded = steps
    steps, whole = _posed(recorded, labels, settings, constraints, actions)
    existing = Tree.from_record(previous["tree"]) if previous and not settings.regrow else flat()
    pins = constraints.pins
    # Rewards are standardised over these episodes, which stop growing at the first pin.
    reference = (previous["scale"]["episodes"] if pins and previous else 0) or steps.episodes

    def learn(dataset: PreferenceDataset) -> Learnt:
        return learner.learn(dataset, settings, existing) if (dataset.shown & ~dataset.ended).any() else Learnt(flat())

    with _THREADS.limit(limits=1):
        tree, curve, model, fidelity = learn(whole)
        if _may_shape(settings, constraints) and isinstance(model, Model) and (found := find(model, whole, steps)):
            learnt = {line.split()[1]: line for line in found}
            constraints = replace(constraints, features={**learnt, **constraints.features}, learnt=tuple(learnt))
            steps, whole = _posed(recorded, labels, settings, constraints, actions)
            tree, curve, model, fidelity = learn(whole)
        origin, unit = normalise.scale(tree, whole, reference)
        dataset, level = whole, 0.0
        if pins:
            # The fit without pins says what a unit of reward is worth to the rater, and where the other steps lie.
            # Were their level fitted again, it would follow any pin that the labels dispute, and so undo it.
            pinned, values = _pins(steps, constraints)
            dataset = whole.only(~pinned)
            level, spread = _moments(tree.rescaled(origin, unit), dataset)
            dataset = replace(dataset, known=unit * whole.totals(np.where(pinned, values, level)))
            tree, curve, model, fidelity = learn(dataset)
            mean, deviation = _moments(tree, dataset)
            stretch = deviation / spread if spread > 0.1 and deviation > 1e-12 else unit
            tree = tree.rescaled(mean - stretch * level, stretch)
        else:
            tree = tree.rescaled(origin, unit)
        tree = normalise.shortened(tree, dataset)
    first = None if constraints.complete else len(pins) + 1
    tree = normalise.numbered(tree, dataset, whole.weights.sum(), first)
    record = {
        "learner": settings.learner,
        "tree": tree.to_record(),
        "curve": list(curve),
        "fidelity": fidelity,
        "loss": curve[min(len(tree.leaves), len(curve)) - 1] if curve else None,
        "scale": {"origin": origin, "unit": unit, "level": level, "episodes": reference},
    }
    return FitResult(tree, record, recorded.features, constraints, model)


def _may_shape(settings: Learning, constraints: Constraints) -> bool:
    """Not if the person has listed the features, pinned every step, or has a feature for what a step changes."""
    if settings.features or constraints.complete:
        return False
    return not any(
        name.text.startswith("next.") for each in constraints.rules.derived.values() for name in each.names()
    )


def _posed(
    steps: Steps, labels: Sequence[Label], settings: Learning, constraints: Constraints, actions: Collection[str]
) -> tuple[Steps, PreferenceDataset]:
    """`steps` with the derived features, and the dataset that they pose."""
    steps = _derive(steps, constraints)
    axes = axes_of(steps.columns, _allowed(steps, settings, constraints), actions)
    return steps, PreferenceDataset.of(steps, axes, labels)


def _moments(tree: Tree, dataset: PreferenceDataset) -> tuple[float, float]:
    rewards = tree.rewards(dataset.columns)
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
    # A learnt potential counts only by its change.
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
