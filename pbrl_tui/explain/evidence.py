"""What a run has recorded, and what any rules make of it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from pbrl_dsl import Rules, Term
from pbrl_dsl.rules.evaluator import Evaluator, NotFinite
from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.recording import rewards
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.validation import ROUNDING, matches, mean_hit, return_differences
from pbrl_tui.store.run import Run


class Evidence:
    """A run's episodes and labels at one moment. Arrays over clips begin with the whole episodes, in order."""

    def __init__(self, run: Run, *, reveal: bool = True) -> None:
        """Without `reveal`, there is no `truth`."""
        self.run, self.reveal = run, reveal
        self.pairs = run.labels.labelled()  # first, so that every episode they speak of is read
        self.recording = run.episodes.recording()
        self.steps = self.recording.steps()
        self.labels = [Label(pair.left, pair.right, pair.preference or 0.0, pair.rater) for pair in self.pairs]
        episodes = [Clip(i) for i in range(self.steps.episodes)]
        self.dataset = PreferenceDataset.of(self.steps, [], self.labels, also=episodes)
        self.sides = np.sign(self.dataset.preference - 0.5)
        """(labels,) 1 where the left clip was preferred, -1 for the right, 0 for neither."""
        self.compared = np.array([(pair.left.episode, pair.right.episode) for pair in self.pairs], int).reshape(-1, 2)
        """(labels, 2) the episodes of each label."""

    @cached_property
    def truth(self) -> "Scores | None":
        """By the true reward, where there is one. It is only ever shown: no flag rests on it."""
        true = self.recording.true_rewards(self.run.truth) if self.reveal and self.steps.episodes else None
        return Scores(self, true) if true is not None and np.isfinite(true).all() else None

    def name(self, episode: int) -> str:
        """An episode's id in the table that it came from, or else its number."""
        return self.recording.names[episode] if self.recording.names else str(episode)

    def clip_name(self, clip: Clip) -> str:
        return self.name(clip.episode) + f"@{clip.start}" * bool(clip.length)

    def rows(self, episode: int) -> slice:
        return slice(*self.steps.offsets[episode : episode + 2].tolist())


class Scores:
    """A reward for each row of the evidence, summed over its episodes and held against its labels."""

    def __init__(self, evidence: Evidence, reward: Floats) -> None:
        self.evidence, self.reward = evidence, reward
        self.totals = evidence.dataset.totals(reward)
        """(clips,)"""
        self.returns = self.totals[: evidence.steps.episodes]
        self.mean_reward = float(self.returns.sum() / max(evidence.dataset.weights.sum(), 1))
        self.tolerance = ROUNDING * float(np.abs(reward) @ evidence.dataset.weights)
        self.differences = return_differences(evidence.dataset, reward)
        """(labels,) the left clip's return less the right's."""
        self.verdicts = np.sign(self.differences) * evidence.sides
        """(labels,) 1 where the reward agrees with the label, -1 where it contradicts it, 0 where either sees a tie."""
        self.contradicted = int(np.sum(self.verdicts < 0))
        """Rules were fitted to these labels, so this count is no measure of agreement."""

    @property
    def agreement(self) -> float | None:
        """With the labels. Report it only of the true reward, which was not fitted to them."""
        return mean_hit(matches(self.evidence.dataset, self.reward))


class RuleScores(Scores):
    """The evidence as these rules score it. Raises `RunError` if a reward is not finite."""

    def __init__(self, evidence: Evidence, rules: Rules) -> None:
        self.rules = rules
        self.index, reward = rewards(rules, evidence.steps)
        """(rows,) each row's rule, from 0; -1 for an absorbing state that no rule matches."""
        super().__init__(evidence, reward)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        """Every feature, derived ones included, and each `next.` of those that the rules read."""
        recorded, rules = self.evidence.steps.columns, self.rules
        names = (name for rule in rules.rules for node in (rule.condition, rule.value) if node for name in node.names())
        later = {name.text: name for name in names if name.text.startswith("next.") and name.text not in recorded}
        return recorded | rules.derive(recorded) | {key: rules.compute(name, recorded) for key, name in later.items()}

    @cached_property
    def time(self) -> Floats:
        """(clips, rules) the steps that each clip spends in each rule."""
        return self._by_rule(1.0).round()

    @cached_property
    def earned(self) -> Floats:
        """(clips, rules) the reward that each clip gets from each rule."""
        return self._by_rule(self.reward)

    @cached_property
    def margins(self) -> Floats:
        """(labels, rules) Σ (r - mean r) over a rule's steps in the preferred clip, less that in the other clip."""
        return self._margins(self.earned - self.mean_reward * self.time)

    @cached_property
    def terms(self) -> list[tuple[int, Term]]:
        """The terms of the rules that pay a formula, each with its rule."""
        return [(i, term) for i, rule in enumerate(self.rules.rules) if rule.constant is None for term in rule.terms]

    @cached_property
    def term_values(self) -> Floats:
        """(rows, terms) what each term pays; 0 outside its rule."""
        values = np.zeros((len(self.index), len(self.terms)), order="F")
        for i, (rule, term) in enumerate(self.terms):
            np.copyto(values[:, i], self.rules.compute(term.value, self.columns), where=self.index == rule)
        return values

    @cached_property
    def term_deviations(self) -> Floats:
        """(rows, terms) the same, less the term's mean over the steps of its rule."""
        deviations, weights = np.zeros_like(self.term_values), self.evidence.steps.weights
        for i, (rule, _) in enumerate(self.terms):
            rows = self.index == rule
            if rows.any() and np.ptp(values := self.term_values[rows, i]):
                deviations[rows, i] = values - np.average(values, weights=weights[rows])
        return deviations

    @cached_property
    def term_earned(self) -> Floats:
        """(clips, terms) the reward that each clip gets from each term."""
        return self._by_clip(self.term_values)

    @cached_property
    def term_margins(self) -> Floats:
        """(labels, terms) as `margins`, of each term's deviations."""
        return self._margins(self._by_clip(self.term_deviations))

    def counterfactual(self, rows: Ints, values: Mapping[str, Floats]) -> tuple[Ints, Floats] | None:
        """The rules and rewards of `rows`, if these features had these values. None if one would not be finite."""
        derived = {name: node for name, node in self.rules.derived.items() if name not in values}
        evaluator = Evaluator(derived, [(rule.condition, rule.value, rule.absorbing) for rule in self.rules.rules])
        columns = {name: self.columns[name][rows] for name in ("ended", *evaluator.needs) if name in self.columns}
        for name, value in values.items():
            after = f"next.{name}"  # it moves with the feature
            columns[after] = value + (columns[after] - self.columns[name][rows] if after in columns else 0)
        try:
            return evaluator.many(columns | dict(values))
        except NotFinite:
            return None

    def _margins(self, excess: Floats) -> Floats:
        margins = self.evidence.dataset.differences(excess) * self.evidence.sides[:, None]
        return np.where(np.abs(margins) > self.tolerance, margins, 0.0)

    def _by_clip(self, values: Floats) -> Floats:
        totals = [self.evidence.dataset.totals(column) for column in values.T]
        return np.reshape(totals, (len(totals), len(self.totals))).T

    def _by_rule(self, values: Floats | float) -> Floats:
        dataset, kinds = self.evidence.dataset, len(self.rules.rules) + 1
        cell = dataset.segment * kinds + self.index + 1
        cells = np.bincount(cell, dataset.weights * values, len(dataset.segments) * kinds)
        return dataset.segments.totals(cells.reshape(-1, kinds)[:, 1:].astype(np.float64))
