"""Small views of a run."""

from rich.text import Text
from textual.widget import Widget

from pbrl_dsl import Rule, Rules
from pbrl_tui.tui.page import plain
from pbrl_tui.tui.theme import ACCENT, BAD, FAINT, GOOD, MUTED, TEXT, WARN


class RulesPanel(Widget):
    """Each rule's reward beside its condition, in the order that they are tried."""

    def __init__(self, empty: str) -> None:
        super().__init__(classes="panel")
        self.border_title = "Rules"
        self._empty = empty
        self._rules: Rules | None = None

    def show(self, rules: Rules | None) -> None:
        if (rules and rules.text) != (self._rules and self._rules.text):
            self._rules = rules
            self.refresh()

    def render(self) -> Text:
        if not self._rules:
            return Text(self._empty, MUTED)
        rules, room = self._rules.rules, self.size.height
        shown = rules if len(rules) <= room else rules[: max(room - 1, 0)]
        values = [rule.constant for rule in rules if rule.constant is not None] or [0.0]
        width = min(max(len(rule.then) for rule in rules), 16)
        lines = [_line(rule, width, min(values), max(values)) for rule in shown]
        lines += [Text(f"and {len(rules) - len(shown)} more: w shows them all", MUTED)] * (len(shown) < len(rules))
        for line in lines:
            line.truncate(self.size.width, overflow="ellipsis")
        return Text("\n").join(lines)


def meter(done: int, total: int, width: int) -> Text:
    filled = min(width * done // max(total, 1), width)
    return Text.assemble(("━" * filled, ACCENT), ("━" * (width - filled), FAINT))


def _line(rule: Rule, width: int, low: float, high: float) -> Text:
    share = 0.5 if rule.constant is None or low == high else (rule.constant - low) / (high - low)
    colour = BAD if share < 1 / 3 else GOOD if share > 2 / 3 else WARN
    condition = Text(plain(rule.when), TEXT)
    condition.highlight_regex(r"\b(and|or|not|otherwise)\b|[<>=!]+", MUTED)
    return Text.assemble((f"{rule.then:>{width}}  ", colour), ("pin " * rule.pinned, ACCENT), condition)
