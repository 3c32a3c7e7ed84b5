"""The application: picks each screen, and ends with a plain message on an error that the person can act on.

The screens of a run are imported when they are needed: they would add 0.2 s to the home screen's start.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import WorkerFailed

from pbrl_tui.errors import PbrlError
from pbrl_tui.store.database import Busy
from pbrl_tui.tui.screens.base import BasePage
from pbrl_tui.tui.screens.home import HomeScreen
from pbrl_tui.tui.terminal.app import TerminalApp
from pbrl_tui.tui.theme import THEME
from pbrl_tui.tui.widgets.dialogs import MIN_SIZE, TooSmall

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run
    from pbrl_tui.tui.screens.page import Page


def show(run: "Run") -> None:
    """Show a run until the person leaves, or until a run that needs no person ends."""
    PbrlApp(lambda: page_for(run)).attend()


def choose(problem: str = "") -> list[str]:
    """Show the home screen, and return the words of the command that was chosen, if any. `problem` is shown."""
    home = HomeScreen(problem)
    PbrlApp(lambda: home).attend()
    return home.command


def page_for(run: "Run", *, workbench: bool = False) -> "Page":
    """The screen that suits a run as it stands."""
    if workbench or run.status().state == "finished":
        from pbrl_tui.tui.screens.workbench import WorkbenchScreen

        return WorkbenchScreen(run)
    if run.kind == "coach":
        from pbrl_tui.tui.screens.coach import CoachScreen

        return CoachScreen(run)
    from pbrl_tui.tui.screens.pairs import PairScreen
    from pbrl_tui.tui.screens.training import TrainingScreen

    return PairScreen(run) if run.kind == "teach" else TrainingScreen(run)


class PbrlApp(TerminalApp):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "screen.help", "help", key_display="?", tooltip="Show this help"),
        Binding("q", "screen.leave", "quit", tooltip="Quit; a run can go on without you"),
        Binding("ctrl+c,ctrl+q", "screen.leave", show=False),
    ]

    def __init__(self, first: Callable[[], Screen[None]]) -> None:
        super().__init__()
        self.register_theme(THEME)
        self.theme = THEME.name
        self.animation_level = "none"
        self._failure: PbrlError | None = None
        self._first = first

    def attend(self) -> None:
        """Run until the person leaves."""
        with self.afterwards:
            self.run()
        if self._failure:
            raise self._failure
        if self.return_code:
            raise SystemExit(self.return_code)

    def on_mount(self) -> None:
        self.push_screen(self._first())
        self._check_size(self.size)

    def on_resize(self, event: events.Resize) -> None:
        if len(self.screen_stack) > 1:
            self._check_size(event.size)

    def on_page_open(self, message: "Page.Open") -> None:
        page = page_for(message.run, workbench=message.workbench)
        (self.push_screen if message.workbench else self.switch_screen)(page)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """A key that finds the run locked by another program does nothing, and says why."""
        try:
            return await super().run_action(*arguments, **options)
        except Busy as error:
            if isinstance(self.screen, BasePage):
                self.screen.say(f"Nothing was changed. {error}")
            return True

    def _check_size(self, size: tuple[int, int]) -> None:
        small = size[0] < MIN_SIZE[0] or size[1] < MIN_SIZE[1]
        if small and not isinstance(self.screen, TooSmall):
            self.push_screen(TooSmall())
        elif isinstance(self.screen, TooSmall) and not small:
            self.pop_screen()

    def _handle_exception(self, error: Exception) -> None:
        cause = error.error if isinstance(error, WorkerFailed) else error
        if isinstance(cause, PbrlError) and not self.is_headless:
            self._failure = cause
            self.exit()
        else:
            super()._handle_exception(error)
