"""The dialog that gives a run more labels or more training."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Label


class GoOnDialog(ModalScreen[dict[str, int] | None]):
    """Asks for a number for each of `offered`, which holds the defaults."""

    DEFAULT_CSS = "GoOnDialog { Horizontal { height: 1; } Label, Input { width: 14; } }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]

    def __init__(self, offered: dict[str, int]) -> None:
        super().__init__()
        self._offered = offered

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Go on", "enter start · esc cancel"
            for name, default in self._offered.items():
                with Horizontal():
                    yield Label(f"More {name}")
                    yield Input(str(default), restrict="[0-9]{0,9}", id=name, compact=True)

    def on_input_submitted(self) -> None:
        self.dismiss({str(each.id): number for each in self.query(Input) if (number := int(each.value or 0))})
