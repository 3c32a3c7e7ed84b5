"""Each term of a formula: its share of the variation, its curve, and how well the labels back it."""

from typing import NamedTuple

import numpy as np

from pbrl_tui.explain.evidence import RuleScores, Scores
from pbrl_tui.explain.figures import Plot, Series
from pbrl_tui.explain.outcome import SIGNIFICANT
from pbrl_tui.explain.support import ENOUGH_TO_JUDGE
from pbrl_tui.explain.words import count, figure, percent
from pbrl_tui.reward.editing.terms import features_of

POINTS = 100


class TermSupport(NamedTuple):
    rule: int
    """From 1."""
    text: str
    weight: float
    spread: float | None
    """The learner's standard deviation of the weight."""
    pinned: bool
    share: float
    """Of the variation in the reward."""
    supporting: int
    opposing: int
    """Labels whose preferred clip this term favours, and those whose other clip it favours."""
    decisive: int
    """How many more labels the rules would contradict if the term were held at its mean."""
    doubt: str

    @property
    def flag(self) -> str:
        return "pinned" if self.pinned else "little evidence" * bool(self.doubt)

    def sentence(self) -> str:
        if not self.share:
            return "It pays the same on all the recorded steps of its rule."
        words = [f"It makes {percent(self.share)} of the variation in the reward."]
        words += [f"Its weight is {figure(self.weight)} ± {figure(self.spread)}."] * (self.spread is not None)
        if self.supporting or self.opposing:
            side, backing = "more" if self.decisive >= 0 else "fewer", count(self.supporting, "label")
            words += [
                f"It favours the preferred clip in {backing}, and the other in {self.opposing:,}.",
                f"Without it, the rules contradict {count(abs(self.decisive), f'{side} label')}.",
            ]
        return " ".join(words)


def term_support(scores: RuleScores) -> list[TermSupport]:
    """For each of `scores.terms`. A term's share is its variance over that of all the terms and of the rules' means."""
    evidence, weights = scores.evidence, scores.evidence.steps.weights
    variances = weights @ scores.term_deviations**2
    between = weights @ (scores.reward - scores.term_deviations.sum(axis=1) - scores.mean_reward) ** 2
    found = []
    for i, (rule, term) in enumerate(scores.terms):
        share, margins = float(variances[i] / (variances.sum() + between or 1)), scores.term_margins[:, i]
        decisive = Scores(evidence, scores.reward - scores.term_deviations[:, i]).contradicted - scores.contradicted
        pinned, doubt = term.pinned or scores.rules.rules[rule].pinned, ""
        if share and not pinned and term.spread and abs(term.weight) < SIGNIFICANT * term.spread:
            doubt = "Its weight is within chance of 0."
        elif share and not pinned and len(evidence.pairs) >= ENOUGH_TO_JUDGE and decisive < 0:
            doubt = "The rules agree with more labels without it."
        labels = int(np.sum(margins > 0)), int(np.sum(margins < 0)), decisive
        found.append(TermSupport(rule + 1, term.text, term.weight, term.spread, pinned, share, *labels, doubt))
    return found


def curve(scores: RuleScores, number: int) -> Plot | None:
    """What a term pays over the recorded steps of its rule, against its one feature or else against its factor."""
    rule, term = scores.terms[number]
    rows = np.flatnonzero(scores.index == rule)
    if not (term.factor and features_of(term) and len(rows)):
        return None
    factor = scores.rules.compute(term.factor, scores.columns)[rows]
    name, *others = features_of(term)
    name, xs = (
        (name, scores.columns[name][rows]) if name in scores.columns and not others else (str(term.factor), factor)
    )
    shown = np.argsort(xs)[np.linspace(0, len(xs) - 1, POINTS).astype(int)]
    band = term.spread * np.abs(factor[shown] - factor.mean()) if term.spread else None
    note = f"What this term pays in rule {rule + 1}, over the recorded steps."
    note += " The band is one standard deviation of its weight." * (band is not None)
    return Plot(term.text, note, name, "reward", [Series("", xs[shown], term.weight * factor[shown], "line", band)])
