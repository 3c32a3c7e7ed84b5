"""A screen that shows one run."""

import asyncio
from dataclasses import dataclass

from rich.text import Text
from textual.message import Message

from pbrl_tui.store.run import Run
from pbrl_tui.store.stopping import stop_engine
from pbrl_tui.tui.screens.base import BasePage
from pbrl_tui.tui.theme import MUTED
from pbrl_tui.tui.widgets.dialogs import QuitDialog
from pbrl_tui.tui.widgets.player import ClipPlayer

_BUSY_TIMEOUT = 0.5
"""Seconds that a screen stands still for a write, while another program has the run locked."""


class Page(BasePage):
    """The playback keys go to the clip player that is on show."""

    @dataclass
    class Open(Message):
        """Asks for the run's own screen in place of this one, or for its workbench on top."""

        run: Run
        workbench: bool = False

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        run.database.limit_waiting(_BUSY_TIMEOUT)

    @property
    def players(self) -> list[ClipPlayer]:
        return [player for player in self.query(ClipPlayer) if player.region]

    def title_of(self, heading: str) -> Text:
        name = self.run.environment.id.rpartition("/")[2] if self.run.environment else self.run.folder.name
        return Text.assemble((heading, "bold"), (f"  {name}", MUTED))

    def action_pause(self) -> None:
        for player in self.players:
            player.paused = not player.paused

    def action_scrub(self, direction: int) -> None:
        for player in self.players:
            player.scrub(direction)

    def action_speed(self, factor: float) -> None:
        for player in self.players:
            player.speed *= factor

    def action_view(self) -> None:
        for player in self.players:
            player.next_view()

    def action_orbit(self, turn: int, tilt: int) -> None:
        for player in self.players:
            player.orbit(turn, tilt)

    def action_leave(self) -> None:
        if self.run.status().state in ("running", "waiting"):
            self.app.push_screen(QuitDialog(self.run.reopen), self._quit)
        else:
            self.app.exit()

    def _quit(self, choice: str | None) -> None:
        if choice == "stop":
            self.say("Saving…", seconds=60)
            self.run_worker(self._stop())
        elif choice:
            self.app.exit()

    async def _stop(self) -> None:
        await asyncio.to_thread(stop_engine, self.run)
        self.app.exit()
