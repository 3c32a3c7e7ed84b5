"""An app that knows its terminal: when each frame arrived, when each key was pressed, and which keys are held."""

from contextlib import ExitStack

from textual import events
from textual.app import App
from textual.filter import LineFilter

from pbrl_tui.tui.terminal.driver import LineDriver
from pbrl_tui.tui.terminal.keys import KeyScreen, RepeatFilter
from pbrl_tui.tui.terminal.link import Link
from pbrl_tui.tui.terminal.printable import Printable


class TerminalApp(App[None]):
    def __init__(self) -> None:
        super().__init__(driver_class=LineDriver)
        self.link = Link()
        self.afterwards = ExitStack()
        """Takes what screens want done once the terminal is given back, however the app ends."""
        self._repeats = RepeatFilter(self._handle, self.set_timer)

    def get_line_filters(self) -> list[LineFilter]:
        return [Printable(), *super().get_line_filters()]

    def on_mount(self) -> None:
        if isinstance(self._driver, LineDriver):
            self.link.driver = self._driver
            self.link.probe()
            self.set_interval(0.5, self._driver.check)
        self.set_interval(0.25, self.link.check)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.CursorPosition):
            self.link.answered(event.x, event.time)
        elif isinstance(event, events.Key) and not event.is_forwarded:
            if not self.link.verified:
                self.link.probe()  # the person may just have mended tmux
            await self._repeats.feed(event, once=isinstance(self.screen, KeyScreen) and event.key in self.screen.ONCE)
        else:
            await self._handle(event)

    async def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self.link.key_time = event.time
        await super().on_event(event)
