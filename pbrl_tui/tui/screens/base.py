"""What every full screen shares: passing messages, help and leaving."""

from typing import ClassVar

from rich.text import Text
from textual import getters

from pbrl_tui.tui.terminal.app import TerminalApp
from pbrl_tui.tui.terminal.keys import KeyScreen
from pbrl_tui.tui.theme import WARN
from pbrl_tui.tui.widgets.bars import KeyBar
from pbrl_tui.tui.widgets.dialogs import HelpDialog


class BasePage(KeyScreen):
    HELP: ClassVar[str] = ""
    """What `?` says above the keys, as plain paragraphs."""
    app = getters.app(TerminalApp)

    def say(self, text: str, colour: str = WARN, seconds: float = 4) -> None:
        """Show a message for a moment, in place of the keys. An empty one brings them back."""
        for bar in self.query(KeyBar):
            bar.flash(Text(" " + text, colour) if text else None, seconds)

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog(self.HELP, self.bindings_in_force(), self.app.link.advice))

    def action_leave(self) -> None:
        self.app.exit()
