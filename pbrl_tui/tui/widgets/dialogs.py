"""The screens that any page may have over it."""

from typing import ClassVar, Literal

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from pbrl_tui.tui.theme import ACCENT, MUTED, WARN

MIN_SIZE = (60, 16)


class HelpDialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, text: str, keys: list[Binding], advice: str) -> None:
        super().__init__()
        self._text, self._keys, self._advice = text, keys, advice

    def compose(self) -> ComposeResult:
        paragraphs = "\n\n".join(" ".join(paragraph.split()) for paragraph in self._text.strip().split("\n\n"))
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Help", "↑ ↓ scroll · esc close"
            yield Static(Text(paragraphs + "\n"))
            yield Static(_keys([(self.app.get_key_display(b), b.tooltip or b.description) for b in self._keys]))
            if self._advice:
                yield Static(Text("\n" + self._advice, WARN))


class QuitDialog(ModalScreen[Literal["leave", "stop"] | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l,enter,q,ctrl+c", "dismiss('leave')"),
        Binding("s", "dismiss('stop')"),
        Binding("escape", "dismiss"),
    ]

    def __init__(self, command: str) -> None:
        super().__init__()
        self._command = command

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = "Quit"
            choices = [("enter", "Leave it running"), ("s", "Stop it and save"), ("esc", "Stay here")]
            yield Static(_keys(choices))
            note = Text.assemble(("\nNothing is lost either way. Come back with\n", MUTED))
            yield Static(note + self._command)


class TooSmall(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,ctrl+c", "app.quit")]

    def render(self) -> Text:
        need = "{}×{}".format(*MIN_SIZE)
        return Text(f"This window is too small: {self.size.width}×{self.size.height}.\nMake it at least {need}.", WARN)


def _keys(rows: list[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", no_wrap=True)
    for key, meaning in rows:
        table.add_row(Text(key, f"bold {ACCENT}"), Text(meaning))
    return table
