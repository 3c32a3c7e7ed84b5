"""What the tabs are made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from pbrl_dsl import highlight
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.study import Study
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, LEFT, MUTED, RIGHT, SURFACE, TEXT

_INKS = {"keyword": LEFT, "function": ACCENT, "number": RIGHT, "string": GOOD, "comment": MUTED, "error": BAD}


@dataclass
class Selection:
    """What the person has chosen, which every tab follows."""

    rule: int = 0
    term: int | None = None
    """One of `RuleScores.terms`, if a term of that rule is chosen."""
    axes: Sequence[str] = ()


class Tab(Container):
    """One view of a study. It is drawn only while it is on show."""

    TITLE: ClassVar[str]
    KEY: ClassVar[str]
    """The letter of its title that opens it."""
    study: Study

    class Changed(Message):
        """The tab has written to the run."""

    def __init__(self, page: Page, selection: Selection) -> None:
        super().__init__()
        self.run, self.say, self.selection = page.run, page.say, selection

    @classmethod
    def suits(cls, study: Study) -> bool:
        return study.scores is not None

    @property
    def scores(self) -> RuleScores:
        assert self.study.scores
        return self.study.scores

    def axes(self, *scorings: RuleScores, first: Sequence[str] = ()) -> list[str]:
        """The features for maps of all these scorings: the person's choice, then `first`, then the most important."""
        usual = self.study.axes
        first = sorted(first, key=lambda name: usual.index(name) if name in usual else -1)
        names = dict.fromkeys([*self.selection.axes, *(usual if set(first) <= set(usual[:2]) else first), *usual])
        return [name for name in names if usual and all(name in each.columns for each in scorings)]

    def enter(self, purpose: str) -> None:
        """The person has come here, perhaps with a `purpose` for the selection, such as `evidence` or `pin`."""
        self.draw()

    def draw(self) -> None:
        """Show `study`, which may be newer than before."""


class Listing(Widget, can_focus=True):
    """Rows with a cursor. Only those on screen are ever written, so a list may be of any length."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "choose", key_display="↑", tooltip="Choose the row above"),
        Binding("down", "move(1)", "choose", key_display="↓", tooltip="Choose the row below"),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("home", "move(-1000000000)", show=False),
        Binding("end", "move(1000000000)", show=False),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._keys: Sequence[int] = ()
        self._row: Callable[[int], Text] = lambda _: Text()
        self._header: Callable[[], Text] | None = None
        self._cursor = self._top = 0

    @property
    def chosen(self) -> int | None:
        return self._keys[self._cursor] if self._keys else None

    def show(
        self,
        title: str,
        keys: Sequence[int],
        row: Callable[[int], Text],
        header: Callable[[], Text] | None = None,
        *,
        stay: bool = True,
    ) -> None:
        """A `row` for each of `keys`. With `stay`, the cursor stays with its key, wherever that now is."""
        chosen = self.chosen
        self.border_title, self._keys, self._row, self._header = Text(title), keys, row, header
        self._place(keys.index(chosen) if stay and chosen in keys else 0)

    def action_move(self, rows: int) -> None:
        before = self._cursor
        self._place(self._cursor + rows)
        if self._cursor != before:
            self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if at := event.get_content_offset(self):
            self.action_move(self._top + at.y - bool(self._header) - self._cursor)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def _place(self, cursor: int) -> None:
        self._cursor = max(min(cursor, len(self._keys) - 1), 0)
        self.border_subtitle = f"{self._cursor + 1:,} of {len(self._keys):,}" if self._keys else ""
        self.refresh()

    def render(self) -> Text:
        lines = [Text.assemble(self._header(), style=MUTED)] if self._header else []
        room = self.size.height - len(lines)
        self._top = max(min(self._top, self._cursor, len(self._keys) - room), self._cursor - room + 1, 0)
        for position, key in enumerate(self._keys[self._top : self._top + room], self._top):
            lines.append(Text.assemble(self._row(key), style=f"bold on {SURFACE}" * (position == self._cursor)))
        for line in lines:
            line.truncate(self.size.width, overflow="ellipsis", pad=True)
        return Text("\n").join(lines)


class Notes(VerticalScroll, can_focus=False):
    """A panel of sentences."""

    DEFAULT_CLASSES = "panel"

    def compose(self) -> ComposeResult:
        yield Static()

    def show(self, title: str, lines: Iterable[str | Text]) -> None:
        if entitle(self, title):
            self.scroll_home(animate=False)
        body = Text("\n").join(ink(line) if isinstance(line, str) else line for line in lines)
        if body != (static := self.query_one(Static)).content:
            static.update(body)


def entitle(panel: Widget, title: str) -> bool:
    """Give a panel its title, and say whether that is new. Setting even the same one would redraw the whole panel."""
    old, text = panel.border_title, Content(title)
    if old != text.markup:
        panel.border_title = text
    return old != text.markup


def ink(text: str, colour: str = TEXT) -> Text:
    return Text(text, colour)


def fitted(text: str | Text, width: int) -> Text:
    """`text`, cut or padded to `width` cells."""
    cell = ink(text) if isinstance(text, str) else text.copy()
    cell.truncate(max(width, 1), overflow="ellipsis", pad=True)
    return cell


def coloured(line: Text) -> Text:
    """Highlight a line of rules, in place."""
    for start, end, kind in highlight(line.plain):
        if kind in _INKS:
            line.stylize(_INKS[kind], start, end)
    return line
