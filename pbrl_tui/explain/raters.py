"""How well a set of labels hangs together: who agrees with whom, and which episodes were never compared."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.feedback import Label
from pbrl_tui.reward.validation import mean_hit


@dataclass(frozen=True)
class Rater:
    name: str
    labels: int
    ties: int
    with_rules: float | None
    """The share of this rater's decided labels that rules learnt without them predict. Equal returns count as half."""
    shared: int
    """How many of this rater's decided labels are on a pair that someone else decided too."""
    with_others: float | None
    """Over those labels, the mean share of the others' labels that take the same side."""


@dataclass(frozen=True)
class Agreement:
    labels: int
    ties: int
    contradictions: int
    """Pairs that have been decided both ways."""
    groups: int
    """Sets of episodes that no chain of labels joins. Only their features relate one set to another."""
    with_rules: float | None
    """Held out, like each rater's."""
    raters: list[Rater]


def describe_labels(labels: Sequence[Label], hits: Floats) -> Agreement:
    """`hits` are those of `reward.validation.HeldOut`."""
    sides = np.sign([label.preference - 0.5 for label in labels])
    verdicts = {i: label[:2][:: int(sides[i])] for i, label in enumerate(labels) if sides[i]}  # winner, loser
    everyone = Counter(verdicts.values())
    given: dict[str, list[int]] = defaultdict(list)
    for i, label in enumerate(labels):
        given[label.rater].append(i)
    raters = []
    for name, own in given.items():
        decided = [i for i in own if i in verdicts]
        mine = Counter(verdicts[i] for i in decided)
        votes = [[everyone[v] - mine[v] for v in (verdicts[i], verdicts[i][::-1])] for i in decided]
        shares = [same / (same + other) for same, other in votes if same + other]
        ties = len(own) - len(decided)
        raters.append(Rater(name, len(own), ties, mean_hit(hits[own]), len(shares), mean_hit(np.array(shares))))
    contradictions = sum(a != b and (b, a) in everyone for a, b in everyone) // 2
    ties = len(labels) - len(verdicts)
    return Agreement(len(labels), ties, contradictions, _groups(labels), mean_hit(hits), raters)


def _groups(labels: Sequence[Label]) -> int:
    """Union-find over the labelled episodes. SciPy's takes 0.16 s to import, which the pair screen would feel."""
    parents = {clip.episode: clip.episode for label in labels for clip in label[:2]}

    def root(episode: int) -> int:
        while parents[episode] != episode:
            parents[episode] = parents[parents[episode]]
            episode = parents[episode]
        return episode

    for label in labels:
        parents[root(label.left.episode)] = root(label.right.episode)
    return len(set(map(root, parents)))
