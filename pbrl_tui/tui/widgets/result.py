"""A finished run's result, as the training and coaching screens show it."""

from rich.text import Text
from textual.binding import Binding

from pbrl_tui.explain.outcome import Outcome
from pbrl_tui.tui.theme import GOOD, MUTED, TEXT, WARN

REVEAL_KEY = Binding("t", "reveal", "true reward", tooltip="Show or hide the environment's own reward")


def result_text(outcome: Outcome, *, reveal: bool) -> Text:
    first, *others = outcome.scores(reveal=reveal) or [""]
    lines = [Text(f"Done. {first}".rstrip(), f"bold {WARN if outcome.caveats else GOOD}")]
    lines += [Text(line, TEXT) for line in others]
    lines += [Text(caveat.sentence("press w, then g"), WARN) for caveat in outcome.caveats]
    if outcome.true and not reveal:
        lines.append(Text(f"t shows the score by {outcome.true.measure}.", MUTED))
    return Text("\n").join(lines)
