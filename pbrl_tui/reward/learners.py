"""From steps and labels to rules, by any learner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pbrl_dsl import Rule
from pbrl_tui.data.arrays import Floats, Mask
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.reward import normalise, paper
from pbrl_tui.reward.axes import axes_of
from pbrl_tui.reward.custom import Custom
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.editing.constraints import Constraints, not_finite
from pbrl_tui.reward.form import FormModel
from pbrl_tui.reward.protocol import Learner, Learnt, Record, UtilityModel
from pbrl_tui.reward.rule_list import RuleList
from pbrl_tui.reward.smooth.learner import Smooth
from pbrl_tui.reward.text import write
from pbrl_tui.settings import Learning

LEARNERS: dict[str, Learner] = {"smooth": Smooth(), "paper": paper.Paper()}
_THREADS = ThreadpoolController()  # sums split between threads would depend on how many there are


@dataclass(frozen=True)
class FitResult:
    rules: RuleList
    record: dict[str, Any]
    """The learner's, with its name as `learner` and the `scale`."""
    features: tuple[str, ...]
    constraints: Constraints
    """Those that were given, with any features that this fit defined."""
    model: UtilityModel | None
    form: Sequence[Rule] = ()
    """In place of `rules`, if the person wrote the rules and left their weights to the labels."""

    def text(self, env: str | None = None, horizon: int | None = None, revision: int | None = None) -> str:
        """The rules file."""
        header = {"env": env, "horizon": horizon, "revision": revision}
        return write(self.form or self.rules, self.features, self.constraints, header)

    def optimistic_returns(self, steps: Steps, clips: Sequence[Clip], optimism: float) -> Floats:
        """Each clip's return by the rules, plus this many of their standard deviations."""
        if self.form and (belief := self.utilities(steps, clips)):
            return np.asarray(belief[0] + optimism * np.sqrt(belief[1].diagonal())) / float(
                self.record["scale"]["unit"]
            )
        dataset = self._unpinned(steps, clips)
        means, spreads = np.array([term[:2] for term in self.rules.terms]).T
        sums = normalise.sums(self.rules, dataset)
        return dataset.known + paper.optimistic_returns(sums, means, spreads**2, optimism)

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
        return replace(dataset, known=dataset.totals(values)).only(~pinned & dataset.shown)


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
    previous: Record | None = None,
    learner: Learner | None = None,
) -> FitResult:
    """`actions` names the features that are actions, `previous` is the last fit's record, and `learner` stands in for
    the one that `settings` names."""
    learner = learner or learner_named(settings.learner)
    constraints = (constraints or Constraints()).without_learnt()
    constraints.rules.require(steps.columns)
    recorded, steps = steps.features, _derive(steps, constraints)
    axes = axes_of(steps.columns, _allowed(steps, settings, constraints), actions)
    dataset = whole = PreferenceDataset.of(steps, axes, labels, actions=actions)
    # Rewards are standardised over these episodes, which stop growing at the first pin.
    reference = (previous["scale"]["episodes"] if constraints.pins and previous else 0) or steps.episodes
    if constraints.form and not constraints.complete:
        model = FormModel.fitted(constraints.form_rules, whole, reference)
        scale = {"origin": 0.0, "unit": model.unit, "level": 0.0, "episodes": reference}
        return FitResult(RuleList(), {"learner": "form", "scale": scale}, recorded, constraints, model, model.rules())

    def learn(dataset: PreferenceDataset) -> Learnt:
        return learner.learn(dataset, settings, previous or {}) if (dataset.shown & ~dataset.ended).any() else Learnt()

    with _THREADS.limit(limits=1):
        learnt = learn(whole)
        origin, unit = normalise.scale(learnt.rules, whole, reference)
        rules, level = learnt.rules.rescaled(origin, unit), 0.0
        if constraints.pins:
            # The fit without pins says what a unit of reward is worth to the rater, and where the other steps lie.
            # Were their level fitted again, it would follow any pin that the labels dispute, and so undo it.
            pinned, values = _pins(steps, constraints)
            dataset = whole.only(~pinned)
            level, spread = _moments(rules, dataset)
            learnt = learn(replace(dataset, known=unit * whole.totals(np.where(pinned, values, level))))
            mean, deviation = _moments(learnt.rules, dataset)
            stretch = deviation / spread if spread > 0.1 and deviation > 1e-12 else unit
            rules = learnt.rules.rescaled(mean - stretch * level, stretch)
        rules = normalise.with_evidence(normalise.shortened(rules, dataset), dataset, whole.weights.sum())
    scale = {"origin": origin, "unit": unit, "level": level, "episodes": reference}
    defined = {axis.feature: str(axis.definition) for axis in rules.axes if axis.definition}
    record = {**learnt.record, "learner": settings.learner, "scale": scale}
    return FitResult(rules, record, recorded, constraints.with_learnt(defined), learnt.model)


def _moments(rules: RuleList, dataset: PreferenceDataset) -> tuple[float, float]:
    rewards = rules.rewards(dataset.columns)
    return (float(rewards.mean()), float(rewards.std())) if len(rewards) else (0.0, 0.0)


def _derive(steps: Steps, constraints: Constraints) -> Steps:
    """With the derived features, and the `next.` of each whose formula reads only what is observed."""
    derived = constraints.rules.derive(steps.columns)
    after = {name.removeprefix("next."): column for name, column in steps.columns.items() if name.startswith("next.")}
    following = {f"next.{name}": column for name, column in constraints.rules.derive(after).items() if after}
    return replace(steps, columns={**steps.columns, **derived, **following}, features=(*steps.features, *derived))


def _allowed(steps: Steps, settings: Learning, constraints: Constraints) -> list[str]:
    """The features that the learner may split on."""
    for name in settings.features:
        if name not in steps.columns:
            hint = suggest(name, steps.columns) or f" There are {', '.join(steps.features)}."
            raise InputError(f"features names {name!r}, which is not a feature.{hint}")
    barred = ("ended", *constraints.ignored)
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
