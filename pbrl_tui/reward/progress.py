"""Whether labels still teach anything, judged by how often the rules predicted each one before seeing it."""

from collections.abc import Iterable
from math import sqrt
from typing import Literal, NamedTuple

Verdict = Literal["too early", "still helping", "stopped helping", "no information"]
WINDOW = 20
"""The fewest labels that a verdict rests on."""
MEANINGS: dict[Verdict, str] = {
    "too early": "Too early to tell how well the rules predict the labels.",
    "still helping": "Labels are still helping.",
    "stopped helping": "More labels have stopped helping.",
    "no information": "The labels carry no information that the rules can use.",
}


class LabelProgress(NamedTuple):
    judged: int
    """How many labels chose a side when there were rules to predict it."""
    agreement: float | None
    """The share of those that the rules predicted. A predicted tie counts as half."""
    lately: float | None
    """The same, over the last third of them, and at least `WINDOW`."""
    verdict: Verdict
    hard: bool = False
    """Whether the pairs were chosen because the rules could not call them."""

    @property
    def sentence(self) -> str:
        expected = self.hard and self.verdict == "still helping"
        return MEANINGS[self.verdict] + " Pairs are chosen to be close, so about 50% is normal." * expected


def progress(history: Iterable[tuple[float | None, float]], *, hard: bool = False) -> LabelProgress:
    """`history` has, oldest first, the preference that the rules predicted (None without rules) and the label given.

    On `hard` pairs even good rules are right half the time, so low or level agreement says nothing against the labels.
    """
    answers = list(history)
    choices = [(predicted, label) for predicted, label in answers if predicted is not None and label != 0.5]
    hits = [0.5 if predicted == 0.5 else float((predicted > 0.5) == (label > 0.5)) for predicted, label in choices]
    window = max(WINDOW, len(hits) // 3)
    agreement, lately, before = _mean(hits), _mean(hits[-window:]), _mean(hits[-2 * window : -window])
    only_ties_lately = len(answers) >= WINDOW and all(label == 0.5 for _, label in answers[-WINDOW:])
    rules_are_flat = all(predicted == 0.5 for predicted, _ in choices[-WINDOW // 2 :])
    like_a_coin = not hard and _guessing(hits) and _guessing(hits[-window:])

    verdict: Verdict = "still helping"
    if only_ties_lately:
        verdict = "stopped helping" if any(label != 0.5 for _, label in answers) else "no information"
    elif len(hits) < WINDOW:
        verdict = "too early"
    elif rules_are_flat or like_a_coin:
        verdict = "no information" if len(hits) >= 2 * WINDOW else "too early"
    elif lately >= 0.95 or (not hard and len(hits) >= 3 * WINDOW and lately <= before):
        verdict = "stopped helping"
    return LabelProgress(len(hits), agreement if hits else None, lately if hits else None, verdict, hard)


def _guessing(hits: list[float]) -> bool:
    """Whether `hits` are no more than one standard error better than a coin's."""
    return sum(hits) <= (len(hits) + sqrt(len(hits))) / 2


def _mean(hits: list[float]) -> float:
    return sum(hits) / max(len(hits), 1)
