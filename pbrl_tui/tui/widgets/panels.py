"""Small views of a run."""

from collections.abc import Sequence

from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from pbrl_dsl import Rule, Rules
from pbrl_tui.reward.text import legend
from pbrl_tui.tui.theme import ACCENT, BAD, FAINT, GOOD, MUTED, TEXT, WARN


class RulesPanel(Widget):
    """Each rule's reward beside its condition, in the order that they are tried."""

    _rules: Rules | None = None
    _text = reactive("")

    def __init__(self, empty: str) -> None:
        super().__init__(classes="panel")
        self.border_title = "Rules"
        self._empty = empty

    def show(self, rules: Rules | None) -> None:
        self._rules, self._text = rules, rules.text if rules else ""

    def render(self) -> Text:
        if not self._rules:
            return Text(self._empty, MUTED)
        rules, room = self._rules.rules, self.size.height
        values = [rule.constant for rule in rules if rule.constant is not None] or [0.0]
        lines = []
        for rule, value in zip(rules, _aligned(rules), strict=True):
            lines.append(_line(rule, value, min(values), max(values)))
            if rule.constant is None:
                lines += [Text(f"  {term.text}", GOOD if term.weight > 0 else BAD) for term in rule.terms]
        if len(lines) > room:
            lines[max(room - 1, 0) :] = [Text("and more: w shows them all", MUTED)]
        lines += [Text(line, MUTED) for line in legend(self._rules)]
        for line in lines:
            line.truncate(self.size.width, overflow="ellipsis")
        return Text("\n").join(lines)


def meter(done: int, total: int, width: int) -> Text:
    filled = min(width * done // max(total, 1), width)
    return Text.assemble(("━" * filled, ACCENT), ("━" * (width - filled), FAINT))


def _aligned(rules: Sequence[Rule]) -> list[str]:
    """Each rule's reward, the numbers lined up on their points. A formula has none here: its terms follow below."""
    parts = [("", "", "") if rule.constant is None else rule.then.partition(".") for rule in rules]
    before = min(max((len(whole) for whole, _, _ in parts), default=0), 16)
    after = max((len(point + fraction) for _, point, fraction in parts), default=0)
    return [whole.rjust(before) + (point + fraction).ljust(after) for whole, point, fraction in parts]


def _line(rule: Rule, value: str, low: float, high: float) -> Text:
    share = 0.5 if rule.constant is None or low == high else (rule.constant - low) / (high - low)
    colour = BAD if share < 1 / 3 else GOOD if share > 2 / 3 else WARN
    condition = Text(rule.when, TEXT)
    condition.highlight_regex(r"\b(and|or|not|otherwise)\b|[<>=!]+", MUTED)
    return Text.assemble(
        (value + "  " if rule.constant is not None else "", colour), ("pin " * rule.pinned, ACCENT), condition
    )
