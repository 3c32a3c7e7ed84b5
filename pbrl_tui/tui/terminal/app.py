"""An app that knows its terminal: when each frame arrived, when each key was pressed, and which keys are held."""

from contextlib import ExitStack

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter

from pbrl_dsl import printable
from pbrl_tui.tui.terminal.driver import LineDriver
from pbrl_tui.tui.terminal.keys import KeyScreen, RepeatFilter
from pbrl_tui.tui.terminal.link import Link


class TerminalApp(App[None]):
    def __init__(self) -> None:
        super().__init__(driver_class=LineDriver)
        self.link = Link()
        self.afterwards = ExitStack()
        """Takes what screens want done once the terminal is given back, however the app ends."""
        self._repeats = RepeatFilter(self._handle, self.set_timer)

    def get_line_filters(self) -> list[LineFilter]:
        return [_Printable(), *super().get_line_filters()]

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


class _Printable(LineFilter):
    """Keeps control characters in anyone's text from the terminal. Every line of every widget passes through it."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [each if each.text.isprintable() else Segment(_same_width(each.text), each.style) for each in segments]


def _same_width(text: str) -> str:
    """The line is laid out already, so what stands in for a character takes just the cells that it was given."""
    return "".join(each if each.isprintable() else printable(each) * cell_len(each) for each in text)
