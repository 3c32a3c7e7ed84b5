"""From steps and labels to rules, by either learner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbrl_dsl import Rules
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.reward import paper, smooth
from pbrl_tui.reward.problem import Problem, axes_of
from pbrl_tui.reward.steps import Clip, Floats, Label, Steps
from pbrl_tui.reward.text import write
from pbrl_tui.reward.tree import ENDED, Leaf, Tree, flat
from pbrl_tui.settings import Learning

_BLAS = ThreadpoolController()


@dataclass(frozen=True)
class Fitted:
    tree: Tree
    record: dict[str, Any]
    """Plain data: the `tree`, the `curve` of loss against 1, 2, ... leaves, the tree's `loss`, and the `scale`."""
    features: tuple[str, ...]
    kept: Rules | None
    belief: smooth.Belief | None

    def text(self, env: str | None = None, horizon: int | None = None, revision: int | None = None) -> str:
        """The rules file."""
        return write(self.tree, self.features, self.kept, {"env": env, "horizon": horizon, "revision": revision})

    def problem(self, steps: Steps, clips: Sequence[Clip]) -> Problem:
        """The unpinned steps of `clips`, which may be newer than the fit, and what pins add to each clip's return."""
        steps = _derive(steps, self.kept)
        problem = Problem.of(steps, [], [], clips)
        problem = replace(problem, columns=steps.columns)
        pinned, values = _pins(steps, self.kept)
        problem = replace(problem, known=problem.totals(values))
        return problem.only(~pinned & (problem.segments.cover(np.ones(len(clips))) > 1e-9)[problem.segment])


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
    recorded, steps = steps.features, _derive(steps, kept)
    whole = Problem.of(steps, axes_of(steps.columns, _allowed(steps, settings, kept)), labels)
    existing = Tree.from_record(previous["tree"]) if previous else flat()
    pins = [rule for rule in kept.rules if rule.pinned] if kept else []
    # Rewards are standardised over these episodes, which stop growing at the first pin.
    reference = min(previous["scale"]["episodes"], steps.episodes) if pins and previous else 0
    reference = reference or steps.episodes

    def learn(problem: Problem) -> tuple[Tree, list[float], smooth.Belief | None]:
        if not labels or not len(problem.weights) or not steps.episodes:
            return flat(), [], None
        if settings.learner == "paper":
            most = settings.max_rules or paper.MOST_RULES
            return *paper.learn(problem, existing, most, settings.epsilon, settings.alpha), None
        return smooth.learn(problem, settings.max_rules or smooth.MOST_RULES)

    with _BLAS.limit(limits=1):
        problem = whole
        tree, curve, belief = learn(problem)
        origin, unit = _scale(tree, whole, int(steps.offsets[reference]))
        level = 0.0
        if pins:
            # The fit without pins says what a unit of reward is worth to the rater, and where the other steps lie.
            pinned, values = _pins(steps, kept)
            problem = whole.only(~pinned)
            level = (_mean(tree, problem) - origin) / unit
            problem = replace(problem, known=unit * whole.totals(np.where(pinned, values, level)))
            tree, curve, belief = learn(problem)
            origin = _mean(tree, problem) - unit * level
        tree = _shortened(tree.rescaled(origin, unit), problem)
    first = None if pins and pins[-1].condition is None else len(pins) + 1
    tree = _numbered(tree, problem, whole.weights.sum(), first)
    record = {
        "learner": settings.learner,
        "tree": tree.to_record(),
        "curve": curve,
        "loss": curve[len(tree.splits)] if len(curve) > len(tree.splits) else None,
        "scale": {"origin": origin, "unit": unit, "level": level, "episodes": reference},
    }
    return Fitted(tree, record, recorded, kept, belief)


def _derive(steps: Steps, kept: Rules | None) -> Steps:
    derived = kept.derive(steps.columns) if kept else {}
    return replace(steps, columns={**steps.columns, **derived}, features=(*steps.features, *derived))


def _allowed(steps: Steps, settings: Learning, kept: Rules | None) -> list[str]:
    """The features that the learner may split on."""
    known = [name for name in steps.columns if name != "ended"]
    for name in settings.features:
        if name not in steps.columns:
            hint = suggest(name, known) or f" There are {', '.join(steps.features)}."
            raise InputError(f"features names {name!r}, which is not a feature.{hint}")
    barred = ("ended", *(kept.ignored if kept else ()))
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


def _pins(steps: Steps, kept: Rules | None) -> tuple[Any, Floats]:
    """Which rows a pinned rule decides, and their rewards (0 elsewhere)."""
    if not kept or not any(rule.pinned for rule in kept.rules):
        return np.zeros(len(steps), bool), np.zeros(len(steps))
    numbered = Tree((), {0: Leaf(0.0, rule=int(not kept.rules[-1].pinned))})
    pins = Rules.parse(write(numbered, (), kept, {}), kept.path)
    index, values = pins.evaluate(steps.columns)
    pinned = np.array([*(rule.pinned for rule in pins.rules), kept.rules[-1].pinned])[index]
    return pinned, values


def _mean(tree: Tree, problem: Problem) -> float:
    rewards = tree.rewards(problem.columns)[~problem.ended]
    return float(rewards.mean()) if len(rewards) else 0.0


def _scale(tree: Tree, problem: Problem, rows: int) -> tuple[float, float]:
    """The origin and unit that standardise the first `rows` rewards, without changing which clip of a pair is better.

    Where episodes terminate, resting is worth 0 on average, and going on is worth what the labels say it is.
    """
    if not rows:
        return 0.0, 1.0
    rewards, ended = tree.rewards(problem.columns)[:rows], problem.ended[:rows]
    rests = ENDED in tree.splits and ended.any()
    if np.abs(problem.differences(problem.totals())).max(initial=0) > 0.5:
        origin = 0.0  # clips differ in length, so the labels have set the origin
    else:
        origin = float(rewards[ended if rests else ~ended].mean())
    unit = float(np.sqrt(np.mean((rewards[~ended] - origin) ** 2) + (rewards[ended].var() if rests else 0)))
    return origin, unit if unit > 1e-12 else 1.0


def _shortened(tree: Tree, problem: Problem) -> Tree:
    """`tree` with the fewest decimals that keep its values apart, and its returns within 0.5% of their spread."""
    rows = tree.rows(problem.columns)
    values = np.array([tree.leaves[node].value for node in rows])
    counts = problem.differences(np.array([problem.totals(rows=each) for each in rows.values()]).T)
    for places in range(1, 9):
        short = values.round(places)
        error, gaps = counts @ (short - values), counts @ values
        apart = len(np.unique(short)) >= min(len(np.unique(values.round(4))), smooth.MOST_RULES)
        if apart and np.abs(short - values).max() < 0.02 and error @ error <= 0.005**2 * (gaps @ gaps):
            break
    leaves = {
        node: Leaf(round(leaf.value, places) + 0.0, round(float(f"{leaf.spread:.2g}"), places + 1))
        for node, leaf in tree.leaves.items()
    }
    return replace(tree, leaves=leaves)


def _numbered(tree: Tree, problem: Problem, steps: float, first: int | None) -> Tree:
    """`tree` with each leaf's evidence and rule number. Endings come first, then the best leaves, the busiest last."""
    leaves = {}
    for node, rows in tree.rows(problem.columns).items():
        share = float(problem.weights[rows].sum() / max(steps, 1))
        labels = int(np.sum(np.abs(problem.differences(problem.totals(rows=rows))) > 0.5))
        leaves[node] = tree.leaves[node]._replace(share=share, labels=labels)
    busiest = max((node for node in leaves if not tree.rests(node)), key=lambda node: leaves[node].share)
    order = sorted(leaves, key=lambda node: (node == busiest, not tree.rests(node), -leaves[node].value))
    return replace(
        tree, leaves={node: leaves[node]._replace(rule=first + i if first else 0) for i, node in enumerate(order)}
    )
