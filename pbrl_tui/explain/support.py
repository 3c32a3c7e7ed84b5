"""How well the labels back each rule, each feature and each good-looking episode."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from pbrl_dsl import Rule
from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.explain.evidence import Reading, Scores
from pbrl_tui.explain.outcome import SIGNIFICANT
from pbrl_tui.explain.words import count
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


class Importance(NamedTuple):
    feature: str
    share: float
    """Of the change in step rewards, squared, that comes of scrambling each feature in turn."""
    agreement: float | None = None
    """With held-out labels, once it is scrambled."""
    doubt: str = ""


class Dispute(NamedTuple):
    pair: int
    left: str
    right: str
    preference: float
    left_return: float
    right_return: float
    verdict: Literal["agrees", "contradicts", "ties"]
    rater: str


class Suspect(NamedTuple):
    episode: int
    name: str
    learnt_return: float
    doubt: str


def rule_support(reading: Reading) -> list[RuleSupport]:
    evidence, rules = reading.evidence, reading.rules.rules
    time = reading.time[: evidence.steps.episodes]
    visited = (time[np.unique(evidence.compared)] > 0).sum(axis=0).tolist()
    supporting, opposing = (reading.pulls > 0).sum(axis=0).tolist(), (reading.pulls < 0).sum(axis=0).tolist()
    shares = (time.sum(axis=0) / max(evidence.sums.weights.sum(), 1)).tolist()
    found = []
    for i, rule in enumerate(rules):
        mean, spread = rule.constant, rule.spread
        if mean is None and len(given := reading.reward[reading.index == i]):
            mean, spread = float(given.mean()), float(given.std())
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


def mentioned(rules: Iterable[Rule]) -> list[str]:
    """The features that the rules name, in order of appearance."""
    nodes = (node for rule in rules for node in (rule.condition, rule.value) if node)
    names = dict.fromkeys(name.text.removeprefix("next.") for node in nodes for name in node.names())
    return [name for name in names if name not in ("ended", "true", "false", "pi")]


def importances(reading: Reading) -> list[Importance]:
    """Permutation importance, the greatest first."""
    weights, names = reading.evidence.steps.weights, mentioned(reading.rules.rules)
    changes = {name: float(weights @ (reward - reading.reward) ** 2) for name, reward in _scrambled(reading, names)}
    found = [Importance(name, change / (sum(changes.values()) or 1)) for name, change in changes.items()]
    return sorted(found, key=lambda each: -each.share)


def tested(reading: Reading, features: list[Importance], held_out: HeldOut) -> list[Importance]:
    """`features`, each with the agreement that is left once it is scrambled under the rules of every fold.

    A feature that moves the reward, while held-out labels are predicted about as well without it, is in doubt: it may
    only go along with what the teacher cares about. That is the causal confusion of Bewley and Lecue's section 6.
    """
    evidence = reading.evidence
    hits = {each.feature: held_out.hits.copy() for each in features}
    for fold, rules in enumerate(held_out.rules):
        for name, reward in _scrambled(Reading(evidence, rules), hits):
            np.copyto(hits[name], matches(evidence.sums, reward), where=held_out.fold == fold)
    pinned = mentioned(rule for rule in reading.rules.rules if rule.pinned)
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


def _scrambled(reading: Reading, names: Iterable[str]) -> Iterator[tuple[str, Floats]]:
    """Each feature, and the (rows,) reward once its values are shuffled among the steps."""
    rows = np.arange(len(reading.evidence.steps))
    shuffled, rng = rows.copy(), np.random.default_rng(0)
    for alike in (reading.columns["ended"] == 0, reading.columns["ended"] != 0):
        shuffled[alike] = rng.permutation(rows[alike])
    for name in filter(reading.columns.__contains__, names):
        if len(rows) and (supposed := reading.supposing(rows, {name: reading.columns[name][shuffled]})):
            yield name, supposed[1]


def by_disagreement(scores: Scores) -> Ints:
    """The labels: first those contradicted, then those where one side sees a tie, each by the widest margin first."""
    wrong = np.abs(scores.gaps) * np.where(scores.verdicts > 0, -1, 1)
    return np.asarray(np.lexsort((-wrong, scores.verdicts)))


def by_support(reading: Reading, rule: int) -> Ints:
    """The labels that bear on a rule, counted from 0: its strongest support first, its strongest opposition last."""
    pulls = reading.pulls[:, rule]
    order = np.argsort(-pulls, kind="stable")
    return order.compress(pulls[order] != 0)


def dispute(scores: Scores, label: int) -> Dispute:
    evidence = scores.evidence
    pair, sums = evidence.pairs[label], evidence.sums
    left, right = (
        evidence.name(clip.episode) + (f"@{clip.start}" if clip.length else "") for clip in (pair.left, pair.right)
    )
    agrees = np.sign(scores.gaps[label]) == evidence.sides[label]
    verdict: Literal["agrees", "contradicts", "ties"]
    verdict = "agrees" if agrees else "contradicts" if scores.verdicts[label] else "ties"
    returns = float(scores.totals[sums.left[label]]), float(scores.totals[sums.right[label]])
    return Dispute(pair.id, left, right, float(sums.preference[label]), *returns, verdict, pair.rater)


def record(scores: Scores) -> tuple[Ints, Ints]:
    """(episodes,) how many labels each episode won, and how many it lost."""
    evidence = scores.evidence
    left, right = evidence.compared[evidence.sides != 0].T
    left_won = evidence.sides[evidence.sides != 0] > 0
    winners, losers = np.where(left_won, left, right), np.where(left_won, right, left)
    episodes = evidence.steps.episodes
    return np.bincount(winners, minlength=episodes), np.bincount(losers, minlength=episodes)


def suspects(reading: Reading, support: list[RuleSupport]) -> list[Suspect]:
    """Episodes that the rules rate highly and the labels do not back, the best-looking first."""
    evidence, returns = reading.evidence, reading.returns
    if not evidence.pairs:
        return []
    won, lost = record(reading)
    labelled = np.unique(evidence.compared)
    best_labelled = returns[labelled].max()
    gains = np.maximum(reading.earned - reading.usual * reading.time, 0)
    weak = np.array([bool(rule.doubt) for rule in support])
    found = []
    for episode in np.argsort(-returns, kind="stable")[: max(round(GOOD_LOOKING * len(returns)), 1)].tolist():
        if returns[episode] <= returns.min() + reading.tolerance:
            break
        if lost[episode] > won[episode]:
            doubt = "The labels are more against than for."
        elif gains[episode, weak].sum() > gains[episode].sum() / 2:
            doubt = (
                f"Most of the lead comes from rule {(gains[episode] * weak).argmax() + 1}, which has little evidence."
            )
        elif returns[episode] > best_labelled + returns[labelled].std() / 2 + reading.tolerance:
            doubt = "No labelled episode scores nearly as high."
        else:
            continue
        found.append(Suspect(episode, evidence.name(episode), float(returns[episode]), doubt))
    return found
