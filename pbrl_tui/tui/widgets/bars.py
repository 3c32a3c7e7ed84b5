"""The single lines at a screen's top and bottom."""

from itertools import groupby

from rich.text import Text
from textual import getters
from textual.binding import Binding
from textual.reactive import reactive
from textual.timer import Timer
from textual.widget import Widget

from pbrl_tui.tui.terminal.app import TerminalApp
from pbrl_tui.tui.terminal.keys import KeyScreen
from pbrl_tui.tui.terminal.video import Video
from pbrl_tui.tui.theme import ACCENT, MUTED, TEXT, WARN


class Bar(Widget):
    """One line with something at each end."""

    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"
    LEAD = ""
    _ends = reactive((Text(), Text()))

    def show(self, left: str | Text, right: str | Text = "") -> None:
        self._ends = Text.assemble((self.LEAD, f"bold {ACCENT}"), left, style=TEXT), Text.assemble(right, style=MUTED)

    def render(self) -> Text:
        left, right = self._ends[0].copy(), self._ends[1]
        left.truncate(max(self.size.width - right.cell_len - 1, 20), overflow="ellipsis", pad=True)
        return Text.assemble(left, " ", right, no_wrap=True)


class TitleBar(Bar):
    DEFAULT_CSS = "TitleBar { dock: top; background: $panel; }"
    LEAD = "pbrl  "


class KeyBar(Widget):
    """As many of the page's keys as fit, always ending with help and quit. Above them, any advice on the link."""

    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }"
    app = getters.app(TerminalApp)
    _message = reactive[Text | None](None)
    _timer: Timer | None = None
    _advice = ""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())
        self.set_interval(2, self._advise)

    def _advise(self) -> None:
        self._advice = self.app.link.advice if self.screen.query(Video) else ""
        self.styles.height = 2 if self._advice else 1

    def flash(self, message: Text | None, seconds: float = 0) -> None:
        if self._timer:
            self._timer.stop()
        self._message, self._timer = message, self.set_timer(seconds, lambda: self.flash(None)) if message else None

    def render(self) -> Text:
        return Text.assemble((f" {self._advice}\n" if self._advice else "", WARN), self._message or self._keys())

    def _keys(self) -> Text:
        assert isinstance(self.screen, KeyScreen)
        shown = [binding for binding in self.screen.bindings_in_force() if binding.show]
        last = Text().join(self._item([each]) for each in shown if each in self.app.BINDINGS)
        line = Text(no_wrap=True)
        for _, alike in groupby((each for each in shown if each not in self.app.BINDINGS), lambda b: b.description):
            item = self._item(list(alike))
            if line.cell_len + item.cell_len + last.cell_len > self.size.width:
                break
            line += item
        line.truncate(self.size.width - last.cell_len, pad=True)
        return line + last

    def _item(self, alike: list[Binding]) -> Text:
        keys = " ".join(map(self.app.get_key_display, alike))
        return Text.assemble((f" {keys} ", f"bold {ACCENT}"), (f"{alike[0].description} ", MUTED))
