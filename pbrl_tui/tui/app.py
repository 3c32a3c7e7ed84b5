"""The application: picks a run's screen, and looks after keys, the link, help and leaving."""

import asyncio
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, ClassVar

from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.screen import Screen

from pbrl_tui.errors import PbrlError
from pbrl_tui.store.database import Busy
from pbrl_tui.tui.screens.page import BasePage, Page
from pbrl_tui.tui.terminal.driver import LineDriver
from pbrl_tui.tui.terminal.printable import PRINTABLE
from pbrl_tui.tui.terminal.video import Link
from pbrl_tui.tui.theme import THEME
from pbrl_tui.tui.widgets.dialogs import SMALLEST, HelpDialog, QuitDialog, TooSmall
from pbrl_tui.tui.widgets.keys import RepeatFilter

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run


def show(run: "Run") -> None:
    """Show a run until the person leaves, or until a run that needs no person ends."""
    PbrlApp(run).attend()


def page_for(run: "Run") -> Page:
    """The screen that suits a run as it stands."""
    if run.status().state == "finished":
        from pbrl_tui.tui.screens.workbench import WorkbenchScreen

        return WorkbenchScreen(run)
    if run.kind == "coach":
        from pbrl_tui.tui.screens.coach import CoachScreen

        return CoachScreen(run)
    if run.kind == "teach":
        from pbrl_tui.tui.screens.pairs import PairScreen

        return PairScreen(run)
    from pbrl_tui.tui.screens.training import TrainingScreen

    return TrainingScreen(run)


class PbrlApp(App[None]):
    """`first` is a run, whose own screen is shown, or any screen."""

    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "workbench", "workbench", tooltip="Open the workbench, to study and edit the rules"),
        Binding("question_mark", "help", "help", key_display="?", tooltip="Show this help"),
        Binding("q", "leave", "quit", tooltip="Quit; a run can go on without you"),
        Binding("ctrl+c,ctrl+q", "leave", show=False),
    ]

    def __init__(self, first: "Run | Screen[None]") -> None:
        super().__init__(driver_class=LineDriver)
        self.register_theme(THEME)
        self.theme = THEME.name
        self.animation_level = "none"
        self.link = Link()
        self.afterwards = ExitStack()
        """Takes what screens want done once the terminal is given back, however the app ends."""
        self._failure: PbrlError | None = None
        self._first = first
        self._repeats = RepeatFilter(self._handle, self.set_timer)

    def attend(self) -> None:
        """Run until the person leaves."""
        with self.afterwards:
            self.run()
        if self._failure:
            raise self._failure
        if self.return_code:
            raise SystemExit(self.return_code)

    def get_line_filters(self) -> list[LineFilter]:
        return [PRINTABLE, *super().get_line_filters()]

    def on_mount(self) -> None:
        if isinstance(self._driver, LineDriver):
            self.link.wire = self._driver
            self.link.probe()
            self.set_interval(0.5, self._driver.check)
        self.set_interval(0.25, self.link.check)
        self.push_screen(self._first if isinstance(self._first, Screen) else page_for(self._first))
        self._check_size(self.size)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.CursorPosition):
            self.link.answered(event.x, event.time)
        elif isinstance(event, events.Key) and not event.is_forwarded:
            if not self.link.verified:
                self.link.probe()  # the person may just have mended tmux
            await self._repeats.feed(event, once=event.key in getattr(self.screen, "ONCE", ()))
        else:
            await self._handle(event)

    async def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self.link.key_time = event.time
        await super().on_event(event)

    async def run_action(self, *arguments: Any, **options: Any) -> bool:
        """A key that finds the run locked by another program does nothing, and says why."""
        try:
            return await super().run_action(*arguments, **options)
        except Busy as error:
            if isinstance(self.screen, BasePage):
                self.screen.say(f"Nothing was changed. {error}")
            return True

    def on_resize(self, event: events.Resize) -> None:
        if len(self.screen_stack) > 1:
            self._check_size(event.size)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "workbench":  # told by its module, since importing it would slow every start
            return isinstance(self.screen, Page) and "workbench" not in type(self.screen).__module__
        return True

    def action_workbench(self) -> None:
        from pbrl_tui.tui.screens.workbench import WorkbenchScreen

        assert isinstance(self.screen, Page)
        self.push_screen(WorkbenchScreen(self.screen.run))

    def action_help(self) -> None:
        if isinstance(self.screen, BasePage):
            self.push_screen(HelpDialog(self.screen))

    def action_leave(self) -> None:
        if not (isinstance(page := self.screen, Page) and (run := page.run).status().state in ("running", "waiting")):
            self.exit()
            return

        async def stop() -> None:
            from pbrl_tui.store.stopping import stop_engine

            page.say("Saving…", seconds=60)
            await asyncio.to_thread(stop_engine, run)
            self.exit()

        def leave(choice: str | None) -> None:
            if choice == "stop":
                self.run_worker(stop())
            elif choice:
                self.exit()

        self.push_screen(QuitDialog(run.reopen), leave)

    def _check_size(self, size: tuple[int, int]) -> None:
        small = size[0] < SMALLEST[0] or size[1] < SMALLEST[1]
        if small and not isinstance(self.screen, TooSmall):
            self.push_screen(TooSmall())
        elif isinstance(self.screen, TooSmall) and not small:
            self.pop_screen()

    def _handle_exception(self, error: Exception) -> None:
        """An error that the person can act on, such as a full disk, ends the app with its message alone."""
        cause = getattr(error, "error", error)  # a worker's failure wraps it
        if isinstance(cause, PbrlError) and not self.is_headless:
            self._failure = cause
            self.exit()
        else:
            super()._handle_exception(error)
