"""The screen of `pbrl play`."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.widgets.agent import AgentPlayer
from pbrl_tui.tui.widgets.bars import KeyBar, TitleBar
from pbrl_tui.tui.widgets.player import PLAYER_KEYS


class PlayScreen(Page):
    HELP = """
    This is the policy that the run kept, without exploration, on episodes that it has not trained on. Beside it are the
    reward for the step on screen, the return so far, and the rule or terms that pay it. A coached agent has no reward.

    Nothing is written into the run. `pbrl play RUN --out FILE.gif` makes a GIF to share.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "skip(-1)", "episode", tooltip="Play the previous episode"),
        Binding("right", "skip(1)", "episode", tooltip="Play the next episode"),
        *PLAYER_KEYS,
    ]

    def __init__(self, run: Run, episodes: int) -> None:
        super().__init__(run)
        self._episodes = episodes

    def compose(self) -> ComposeResult:
        title = TitleBar()
        title.show(self.title_of("The agent"), self.run.folder.resolve().name)
        yield from (title, AgentPlayer(self.run, self._episodes), KeyBar())

    def action_skip(self, by: int) -> None:
        self.query_one(AgentPlayer).skip(by)

    def action_leave(self) -> None:
        """This screen started no engine, so it asks nothing about one."""
        self.app.exit()
