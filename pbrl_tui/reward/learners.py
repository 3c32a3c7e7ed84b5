"""From steps and labels to rules, by either learner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbrl_dsl import Rules
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.reward import finish, merit, paper, smooth
from pbrl_tui.reward.kept import learnt_features, pins_alone, released
from pbrl_tui.reward.model import Model
from pbrl_tui.reward.problem import Mask, Problem, axes_of
from pbrl_tui.reward.steps import Clip, Floats, Label, Steps
from pbrl_tui.reward.text import write
from pbrl_tui.reward.tree import Tree, flat
from pbrl_tui.settings import Learning

_THREADS = ThreadpoolController()  # sums split between threads would depend on how many there are


@dataclass(frozen=True)
class Fitted:
    tree: Tree
    record: dict[str, Any]
    """Plain data: the `tree`, the `curve` of loss with 1, 2, ... leaves, the tree's `loss`, and the `scale`."""
    features: tuple[str, ...]
    kept: Rules | None
    model: Model | None

    def text(self, env: str | None = None, horizon: int | None = None, revision: int | None = None) -> str:
        """The rules file."""
        return write(self.tree, self.features, self.kept, {"env": env, "horizon": horizon, "revision": revision})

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

    def _unpinned(self, steps: Steps, clips: Sequence[Clip]) -> Problem:
        """The steps of `clips` that no pin decides, and what pins add to each. `steps` may be newer than the fit."""
        steps = _derive(steps, self.kept)
        problem = Problem.of(steps, [], [], clips)
        pinned, values = _pins(steps, self.kept)
        return replace(problem, columns=steps.columns, known=problem.totals(values)).only(~pinned & problem.shown)


def fit(
    steps: Steps,
    labels: Sequence[Label],
    settings: Learning,
    *,
    kept: Rules | None = None,
    previous: Mapping[str, Any] | None = None,
) -> Fitted:
    """Learn a tree. `kept` gives derived features, ignores and pins; `previous` is the last fit's record."""
    if kept:
        kept.require(steps.columns)
        kept = released(kept)
    recorded = steps
    steps, whole = _posed(recorded, labels, settings, kept)
    existing = Tree.from_record(previous["tree"]) if previous and not settings.regrow else flat()
    pins = [rule for rule in kept.rules if rule.pinned] if kept else []
    # Rewards are standardised over these episodes, which stop growing at the first pin.
    reference = (previous["scale"]["episodes"] if pins and previous else 0) or steps.episodes

    with _THREADS.limit(limits=1):
        tree, curve, model = _learn(whole, settings, existing)
        if model and _open_to_merit(settings, kept) and (found := merit.find(model, whole, steps)):
            kept = pins_alone(kept, added=found)
            steps, whole = _posed(recorded, labels, settings, kept)
            tree, curve, model = _learn(whole, settings, existing)
        origin, unit = finish.scale(tree, whole, reference)
        problem, level = whole, 0.0
        if pins:
            # The fit without pins says what a unit of reward is worth to the rater, and where the other steps lie.
            # Were their level fitted again, it would follow any pin that the labels dispute, and so undo it.
            pinned, values = _pins(steps, kept)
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
    first = None if pins and pins[-1].condition is None else len(pins) + 1
    tree = finish.numbered(tree, problem, whole.weights.sum(), first)
    record = {
        "learner": settings.learner,
        "tree": tree.to_record(),
        "curve": curve,
        "loss": curve[min(len(tree.leaves), len(curve)) - 1] if curve else None,
        "scale": {"origin": origin, "unit": unit, "level": level, "episodes": reference},
    }
    return Fitted(tree, record, recorded.features, kept, model)


def _open_to_merit(settings: Learning, kept: Rules | None) -> bool:
    """Not if the person has listed the features, pinned every step, or has a feature for what a step changes."""
    if settings.features or (kept and kept.rules[-1].pinned):
        return False
    formulas = kept.derived.values() if kept else ()
    return not any(name.text.startswith("next.") for each in formulas for name in each.names())


def _posed(steps: Steps, labels: Sequence[Label], settings: Learning, kept: Rules | None) -> tuple[Steps, Problem]:
    """`steps` with the derived features, and the problem that they pose."""
    steps = _derive(steps, kept)
    return steps, Problem.of(steps, axes_of(steps.columns, _allowed(steps, settings, kept)), labels)


def _learn(problem: Problem, settings: Learning, existing: Tree) -> tuple[Tree, list[float], Model | None]:
    if not (problem.shown & ~problem.ended).any():
        return flat(), [], None
    if settings.learner == "paper":
        most = settings.max_rules or paper.MOST_RULES
        return *paper.learn(problem, existing, most, settings.epsilon, settings.alpha), None
    return smooth.learn(problem, settings.max_rules or smooth.MOST_RULES)


def _moments(tree: Tree, problem: Problem) -> tuple[float, float]:
    rewards = tree.rewards(problem.columns)
    return (float(rewards.mean()), float(rewards.std())) if len(rewards) else (0.0, 0.0)


def _derive(steps: Steps, kept: Rules | None) -> Steps:
    derived = kept.derive(steps.columns) if kept else {}
    return replace(steps, columns={**steps.columns, **derived}, features=(*steps.features, *derived))


def _allowed(steps: Steps, settings: Learning, kept: Rules | None) -> list[str]:
    """The features that the learner may split on."""
    for name in settings.features:
        if name not in steps.columns:
            hint = suggest(name, steps.columns) or f" There are {', '.join(steps.features)}."
            raise InputError(f"features names {name!r}, which is not a feature.{hint}")
    # A learnt merit counts only by its change.
    barred = ("ended", *kept.ignored, *learnt_features(kept)[:1]) if kept else ("ended",)
    allowed = [name for name in settings.features or steps.features if name.removeprefix("next.") not in barred]
    for name in allowed:
        if not (finite := np.isfinite(steps.columns[name])).all():
            row = int(finite.argmin())
            episode = int(np.searchsorted(steps.offsets, row, side="right")) - 1
            raise InputError(
                f"The feature {name} is {steps.columns[name][row]} at step {row - steps.offsets[episode]} of episode "
                f"{episode}. Make it finite everywhere, or add the line: ignore {name}"
            )
    return list(dict.fromkeys(allowed))


def _pins(steps: Steps, kept: Rules | None) -> tuple[Mask, Floats]:
    """Which rows a pinned rule decides, and their rewards; 0 for the others."""
    if not kept or not any(rule.pinned for rule in kept.rules):
        return np.zeros(len(steps), bool), np.zeros(len(steps))
    alone = pins_alone(kept)
    index, values = alone.evaluate(steps.columns)
    return np.array([*(rule.pinned for rule in alone.rules), kept.rules[-1].pinned])[index], values
