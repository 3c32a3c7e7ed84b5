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
    "stopped helping": "More labels have stopped helping: predictions are no longer improving.",
    "no information": "The labels carry no information that the rules can use.",
}


class Progress(NamedTuple):
    judged: int
    """How many labels chose a side when there were rules to predict it."""
    agreement: float | None
    """The share of those that the rules predicted. A predicted tie counts as half."""
    lately: float | None
    """The same, over the last third of them, and at least `WINDOW`."""
    verdict: Verdict

    @property
    def sentence(self) -> str:
        return MEANINGS[self.verdict]


def progress(history: Iterable[tuple[float | None, float]]) -> Progress:
    """`history` has, oldest first, the preference that the rules predicted (None without rules) and the label given."""
    answers = list(history)
    hits = [
        0.5 if predicted == 0.5 else float((predicted > 0.5) == (label > 0.5))
        for predicted, label in answers
        if predicted is not None and label != 0.5
    ]
    only_ties = len(answers) >= WINDOW and all(label == 0.5 for _, label in answers)
    if not hits:
        return Progress(0, None, None, "no information" if only_ties else "too early")
    window = max(WINDOW, len(hits) // 3)
    agreement, lately, before = _mean(hits), _mean(hits[-window:]), _mean(hits[-2 * window : -window])

    def guessing(share: float, count: int) -> bool:
        return share <= 0.5 + 0.5 / sqrt(count)  # within one standard error of a coin

    verdict: Verdict = "still helping"
    if len(hits) < WINDOW:
        verdict = "too early"
    elif guessing(agreement, len(hits)) and guessing(lately, window):
        verdict = "no information" if len(hits) >= 2 * WINDOW else "too early"
    elif lately >= 0.95 or (len(hits) >= 3 * WINDOW and lately <= before):
        verdict = "stopped helping"
    return Progress(len(hits), agreement, lately, verdict)


def _mean(hits: list[float]) -> float:
    return sum(hits) / max(len(hits), 1)
