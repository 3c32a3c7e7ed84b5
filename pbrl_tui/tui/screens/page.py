"""What every full screen shares: a title bar, a line of keys, passing messages and help."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.binding import Binding
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from pbrl_tui.tui.theme import ACCENT, MUTED, TEXT, WARN

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run
    from pbrl_tui.tui.app import PbrlApp

_PATIENCE = 0.5
"""Seconds that a screen stands still for a write, while another program has the run locked."""


class BasePage(Screen[None]):
    HELP: ClassVar[str] = ""
    """What `?` says above the keys, as plain paragraphs."""
    ONCE: ClassVar[Iterable[str]] = ()
    """Keys that act once for each press, however long they are held."""

    if TYPE_CHECKING:

        @property
        def app(self) -> "PbrlApp": ...  # type: ignore[override]

    def say(self, text: str, colour: str = WARN, seconds: float = 4) -> None:
        """Show a message for a moment, in place of the keys. An empty one brings them back."""
        for bar in self.query(KeyBar):
            bar.flash(Text(" " + text, colour) if text else None, seconds)

    def bindings_in_force(self) -> list[Binding]:
        """One binding for each action that has a description: this page's first, the app's last."""
        found: dict[str, Binding] = {}
        for active in self.active_bindings.values():
            if active.enabled and (active.binding.show or active.binding.tooltip):
                found.setdefault(active.binding.action, active.binding)
        return list(found.values())

    def action_player(self, action: str, *arguments: Any) -> None:
        """Pass one of `PLAYER_KEYS` to the clip player that is on show."""
        for player in self.query("ClipPlayer"):
            if player.region:
                getattr(player, f"action_{action}")(*arguments)


class Page(BasePage):
    """A screen that shows one run."""

    def __init__(self, run: "Run") -> None:
        super().__init__()
        self.run = run
        run.database.limit_waiting(_PATIENCE)


class Bar(Widget):
    """One line with something at each end."""

    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._ends = (Text(), Text())

    def show(self, left: str | Text, right: str | Text = "") -> None:
        ends = (_text(left, TEXT), _text(right, MUTED))
        if ends != self._ends:
            self._ends = ends
            self.refresh()

    def render(self) -> Text:
        left, right = Text.assemble(self.lead(), self._ends[0], no_wrap=True), self._ends[1]
        left.truncate(max(self.size.width - right.cell_len - 1, 20), overflow="ellipsis", pad=True)
        return left + " " + right

    def lead(self) -> Text:
        return Text()


class TitleBar(Bar):
    DEFAULT_CSS = "TitleBar { dock: top; background: $panel; }"

    def lead(self) -> Text:
        return Text("pbrl  ", f"bold {ACCENT}")


class KeyBar(Widget):
    """As many of the page's keys as fit, always ending with help and quit. Above them, any advice on the link."""

    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self) -> None:
        super().__init__()
        self._message: Text | None = None
        self._timer: Timer | None = None
        self._advice = ""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())
        self.set_interval(2, self._advise)

    def _advise(self) -> None:
        assert isinstance(self.screen, BasePage)
        advice = self.screen.app.link.advice if self.screen.query("Video") else ""
        if advice != self._advice:
            self._advice, self.styles.height = advice, 2 if advice else 1

    def flash(self, message: Text | None, seconds: float = 0) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, lambda: self.flash(None)) if message else None
        if message != self._message:
            self._message = message
            self.refresh()

    def render(self) -> Text:
        return Text.assemble((f" {self._advice}\n" if self._advice else "", WARN), self._message or self._keys())

    def _keys(self) -> Text:
        assert isinstance(self.screen, BasePage)
        shown = [binding for binding in self.screen.bindings_in_force() if binding.show]
        last = Text().join(self._item([each]) for each in shown if each.action in ("help", "leave"))
        line = Text(no_wrap=True)
        others = (each for each in shown if each.action not in ("help", "leave"))
        for _, alike in groupby(others, lambda binding: binding.description):
            item = self._item(list(alike))
            if line.cell_len + item.cell_len + last.cell_len > self.size.width:
                break
            line += item
        line.truncate(self.size.width - last.cell_len, pad=True)
        return line + last

    def _item(self, alike: list[Binding]) -> Text:
        keys = " ".join(map(self.app.get_key_display, alike))
        return Text.assemble((f" {keys} ", f"bold {ACCENT}"), (f"{alike[0].description} ", MUTED))


def _text(text: str | Text, colour: str) -> Text:
    return text if isinstance(text, Text) else Text(text, colour)
