"""How well the labels back each rule, each feature and each good-looking episode."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.explain.evidence import RuleScores, Scores
from pbrl_tui.explain.outcome import SIGNIFICANT
from pbrl_tui.explain.words import choice, count, figure
from pbrl_tui.reward.editing.constraints import mentioned, reads
from pbrl_tui.reward.validation import HeldOut, matches, mean_hit

ENOUGH_LABELS = 5
ENOUGH_EPISODES = 3
ENOUGH_TO_JUDGE = 20
"""With fewer labels than this, no feature is flagged: all of them would be."""
GOOD_LOOKING = 0.1
"""The share of episodes, from the top, that look good."""
NOTICEABLE = 0.02
"""The least importance for which a feature is worth a flag."""
LARGE_LOSS = 0.05
"""A feature is needed if scrambling it loses labels significantly, or loses this share of them."""


class RuleSupport(NamedTuple):
    number: int
    """From 1."""
    when: str
    then: str
    pinned: bool
    mean: float | None
    """None if the rule is an expression that never fired."""
    spread: float | None
    """The learner's standard deviation or, for an expression, that of its rewards."""
    share: float
    """Of all recorded steps."""
    supporting: int
    opposing: int
    """Labels whose preferred clip this rule favours, and those whose other clip it favours."""
    episodes: int
    """Labelled episodes in which it fires."""
    doubt: str
    """Why the rule rests on little evidence, if it does."""

    @property
    def pays(self) -> str:
        return figure(self.mean) + (f" ± {figure(self.spread)}" if self.spread is not None else "")

    @property
    def flag(self) -> str:
        return "pinned" if self.pinned else "little evidence" * bool(self.doubt)


class Importance(NamedTuple):
    feature: str
    share: float
    """Of the change in step rewards, squared, that comes of scrambling each feature in turn."""
    agreement: float | None = None
    """With held-out labels, once it is scrambled."""
    doubt: str = ""


class ScoredLabel(NamedTuple):
    pair: int
    left: str
    right: str
    preference: float
    left_return: float
    right_return: float
    verdict: str
    """agrees, contradicts or ties."""
    rater: str

    def __str__(self) -> str:
        returns = f"{figure(self.left_return)} v {figure(self.right_return)}"
        return f"{self.left} v {self.right}: labelled {choice(self.preference)}, but scored {returns}."


class Suspect(NamedTuple):
    episode: int
    name: str
    learnt_return: float
    doubt: str


def rule_support(scores: RuleScores) -> list[RuleSupport]:
    evidence, rules = scores.evidence, scores.rules.rules
    time = scores.time[: evidence.steps.episodes]
    visited = (time[np.unique(evidence.compared)] > 0).sum(axis=0).tolist()
    supporting, opposing = (scores.margins > 0).sum(axis=0).tolist(), (scores.margins < 0).sum(axis=0).tolist()
    shares = (time.sum(axis=0) / max(evidence.dataset.weights.sum(), 1)).tolist()
    found = []
    for i, rule in enumerate(rules):
        mean, spread = rule.constant, rule.spread
        if mean is None and (rows := scores.index == i).any():
            given, weights = scores.reward[rows], evidence.steps.weights[rows]
            mean = float(np.average(given, weights=weights))
            spread = float(np.average((given - mean) ** 2, weights=weights) ** 0.5)
        doubt = ""
        if len(time) and not shares[i]:
            doubt = "It fires on no recorded step."
        elif evidence.pairs and not rule.pinned and len(rules) > 1:
            if visited[i] < ENOUGH_EPISODES:
                doubt = f"It fires in {count(visited[i], 'labelled episode')}."
            elif supporting[i] < ENOUGH_LABELS:
                doubt = f"It has the support of {count(supporting[i], 'label')}."
        figures = mean, spread, shares[i], supporting[i], opposing[i], visited[i]
        found.append(RuleSupport(i + 1, rule.when, rule.then, rule.pinned, *figures, doubt))
    return found


def importances(scores: RuleScores) -> list[Importance]:
    """Permutation importance (Breiman 2001), the greatest first: Σ (r with the feature permuted - r)², as a share."""
    weights, names = scores.evidence.steps.weights, {name: [name] for name in mentioned(scores.rules.rules)}
    changes = {name: float(weights @ (reward - scores.reward) ** 2) for name, reward in _permuted(scores, names)}
    found = [Importance(name, change / (sum(changes.values()) or 1)) for name, change in changes.items()]
    return sorted(found, key=lambda each: -each.share)


def with_held_out(scores: RuleScores, features: list[Importance], held_out: HeldOut) -> list[Importance]:
    """`features`, each with the agreement that is left once it is scrambled under the rules of every fold.

    A feature that moves the reward, while held-out labels are predicted about as well without it, is in doubt: it may
    only go along with what the teacher cares about. That is the causal confusion of Bewley and Lecue's section 6.
    """
    evidence = scores.evidence
    hits = {each.feature: held_out.hits.copy() for each in features}
    for fold, rules in enumerate(held_out.rules):
        folded = RuleScores(evidence, rules)
        # A feature that the learner defined may have another name in this fold, or none, so its inputs stand for it.
        groups = {name: [name] if name in folded.columns else reads(scores.rules.derived.get(name)) for name in hits}
        for name, reward in _permuted(folded, groups):
            np.copyto(hits[name], matches(evidence.dataset, reward), where=held_out.fold == fold)
    pinned = mentioned(rule for rule in scores.rules.rules if rule.pinned)
    pinned += reads(*(term.factor for _, term in scores.terms if term.pinned))
    found, judged = [], np.isfinite(held_out.hits).sum() >= ENOUGH_TO_JUDGE
    for name, share, _, _ in features:
        left, doubt = mean_hit(hits[name]), ""
        lost, gained = int(np.sum(hits[name] < held_out.hits)), int(np.sum(hits[name] > held_out.hits))
        needed = lost - gained > min(SIGNIFICANT * np.sqrt(lost + gained), LARGE_LOSS * len(evidence.pairs))
        if judged and share >= NOTICEABLE and not needed and name not in pinned:
            doubt = (
                f"The labels do not show that {name} matters: scramble it, and held-out agreement goes from "
                f"{held_out.agreement:.0%} to {left:.0%}. If it should not, write: ignore {name}"
            )
        found.append(Importance(name, share, left, doubt))
    return found


def _permuted(scores: RuleScores, groups: Mapping[str, list[str]]) -> Iterator[tuple[str, Floats]]:
    """Each group of features, and the (rows,) reward once their values are shuffled among the steps."""
    rows = np.arange(len(scores.evidence.steps))
    shuffled, rng = rows.copy(), np.random.default_rng(0)
    for alike in (scores.columns["ended"] == 0, scores.columns["ended"] != 0):
        shuffled[alike] = rng.permutation(rows[alike])
    for group, names in groups.items():
        moved = [*names, *(f"next.{name}" for name in names)]
        values = {name: scores.columns[name][shuffled] for name in moved if name in scores.columns}
        if values and len(rows) and (outcome := scores.counterfactual(rows, values)):
            yield group, outcome[1]


def by_disagreement(scores: Scores) -> Ints:
    """The labels: first those contradicted, then those where one side sees a tie, each by the widest margin first."""
    wrong = np.abs(scores.differences) * np.where(scores.verdicts > 0, -1, 1)
    return np.asarray(np.lexsort((-wrong, scores.verdicts)))


def by_support(margins: Floats) -> Ints:
    """The labels that bear on a rule or a term with these margins: its strongest support first."""
    order = np.argsort(-margins, kind="stable")
    return order.compress(margins[order] != 0)


def scored_label(scores: Scores, label: int) -> ScoredLabel:
    evidence = scores.evidence
    pair, dataset = evidence.pairs[label], evidence.dataset
    names = evidence.clip_name(pair.left), evidence.clip_name(pair.right)
    agrees = np.sign(scores.differences[label]) == evidence.sides[label]
    verdict = "agrees" if agrees else "contradicts" if scores.verdicts[label] else "ties"
    returns = float(scores.totals[dataset.left[label]]), float(scores.totals[dataset.right[label]])
    return ScoredLabel(pair.id, *names, float(dataset.preference[label]), *returns, verdict, pair.rater)


def wins_and_losses(scores: Scores) -> tuple[Ints, Ints]:
    """(episodes,) how many labels each episode won, and how many it lost."""
    evidence = scores.evidence
    decided, episodes = evidence.compared[evidence.sides != 0], evidence.steps.episodes
    winners, losers = np.where(evidence.sides[evidence.sides != 0, None] > 0, decided, decided[:, ::-1]).T
    return np.bincount(winners, minlength=episodes), np.bincount(losers, minlength=episodes)


def suspects(scores: RuleScores, support: list[RuleSupport]) -> list[Suspect]:
    """Episodes that the rules rate highly and the labels do not back, the best-looking first."""
    evidence, returns = scores.evidence, scores.returns
    if not evidence.pairs:
        return []
    won, lost = wins_and_losses(scores)
    labelled = np.unique(evidence.compared)
    best_labelled = returns[labelled].max()
    gains = np.maximum(scores.earned - scores.mean_reward * scores.time, 0)
    weak = np.array([bool(rule.doubt) for rule in support])
    found = []
    for episode in np.argsort(-returns, kind="stable")[: max(round(GOOD_LOOKING * len(returns)), 1)].tolist():
        if returns[episode] <= returns.min() + scores.tolerance:
            break
        if lost[episode] > won[episode]:
            doubt = "The labels are more against than for."
        elif gains[episode, weak].sum() > gains[episode].sum() / 2:
            rule = (gains[episode] * weak).argmax() + 1
            doubt = f"Most of the lead comes from rule {rule}, which has little evidence."
        elif returns[episode] > best_labelled + returns[labelled].std() / 2 + scores.tolerance:
            doubt = "No labelled episode scores nearly as high."
        else:
            continue
        found.append(Suspect(episode, evidence.name(episode), float(returns[episode]), doubt))
    return found
