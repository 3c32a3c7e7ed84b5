"""Shows the agent as it acts, and sends each cue with the step that was on screen when the key went down."""

import asyncio
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from socket import gethostname
from time import monotonic
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.widgets import Static

from pbrl_tui.engine.coaching.link import MAX_LINE, Command, Feedback, Rewind, Scene, address, encode
from pbrl_tui.explain.outcome import outcome
from pbrl_tui.settings import Coach
from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.coach import panels
from pbrl_tui.tui.screens.coach.panels import SIGNS, AgentView, Rollback, TextPanel
from pbrl_tui.tui.screens.live import RESUME_KEY, REVEAL_KEY, WORKBENCH_KEY, LivePage
from pbrl_tui.tui.terminal.video import Video
from pbrl_tui.tui.theme import BAD, GOOD, MUTED, TEXT, WARN
from pbrl_tui.tui.widgets.bars import KeyBar, TitleBar
from pbrl_tui.tui.widgets.chart import Chart
from pbrl_tui.tui.widgets.gauges import LiveGauges, gauge_rows
from pbrl_tui.tui.widgets.panels import meter
from pbrl_tui.tui.widgets.player import PLAYBACK_KEYS

_FLASH, _POLL = 0.4, 0.1
_SCRUB = 40
_GOOD_KEYS, _BAD_KEYS = "plus,equals_sign,add", "minus,underscore,subtract"


class CoachScreen(LivePage):
    HELP = """
    Watch the agent, and tap - just after it does something wrong, or + after something right. Judge the action that you
    have just seen, not where the agent is. Correct more than you praise; when it does well, let it be.

    A cue goes to the step that you saw one reaction time earlier, and the strip marks it. While paused, a cue goes to
    exactly the step on screen, and , and . move through recent steps.

    The picture flashes once a cue is on disk. If you quit or the line drops, coaching pauses and saves.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        RESUME_KEY,
        Binding(_GOOD_KEYS, "cue(1)", "good", key_display="+", tooltip="That action was good"),
        Binding(_BAD_KEYS, "cue(-1)", "bad", key_display="-", tooltip="That action was bad"),
        *PLAYBACK_KEYS,
        Binding("u", "send('undo')", "undo", tooltip="Undo the last cue, and all that it taught"),
        Binding("r", "send('restart')", "reset", tooltip="Start a new episode"),
        Binding("b", "rollback", "roll back", tooltip="Go back to an earlier policy"),
        REVEAL_KEY,
        WORKBENCH_KEY,
    ]
    ONCE = (*_GOOD_KEYS.split(","), *_BAD_KEYS.split(","), "space", "u", "r")
    DEFAULT_CSS = """
    CoachScreen {
        #view { width: 4fr; padding: 0; }
        #side { width: 5fr; max-width: 80; layout: grid; grid-size: 2; grid-rows: 2fr 1fr; }
        #side > * { height: 1fr; }
        #map { padding: 0; }
        #cues, &.-mapless #actions { column-span: 2; }
        &.-mapless #map { display: none; }
        &.-mapless #side { width: 2fr; grid-rows: 1fr; }
        #strip { height: 4; }
        #notice { min-height: 1; max-height: 6; padding: 0 1; }
    }
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.settings = run.settings_as(Coach)
        self._engine: asyncio.StreamWriter | None = None
        self._displaced = False
        self._scenes: deque[Scene] = deque(maxlen=_SCRUB)
        """The latest scene of each recent frame."""
        self._gauges = LiveGauges(self.settings.gauges)
        self._back = 0
        self._flash = (0, 0.0)
        self._cues: list[tuple[int, int]] = []
        self._title, self._view, self._map = TitleBar(), AgentView(self._show_panels), Video()
        self._actions, self._strip = TextPanel("Action", id="actions"), TextPanel("Recent steps", id="strip")
        self._chart, self._notice = Chart("None yet.", id="cues", classes="panel"), Static(id="notice")
        self._chart.border_title = "Cues"

    def compose(self) -> ComposeResult:
        view = Container(self._view, id="view", classes="panel")
        overview = Container(self._map, id="map", classes="panel")
        view.border_title, overview.border_title = "Agent", "Map"
        yield self._title
        with Container(id="live"):
            yield Horizontal(view, Container(overview, self._actions, self._chart, id="side"))
            yield self._strip
        yield self._notice
        yield KeyBar()

    def on_mount(self) -> None:
        self.run_worker(self._stay_connected())

    def on_screen_suspend(self) -> None:
        self.action_send("pause")

    def on_resize(self) -> None:
        self.call_after_refresh(self._show)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "resume":
            return self._displaced or self.status.state in ("stopped", "failed")
        if action == "reveal":
            return self.attended and self.status.state == "finished"
        if self.players and action in ("pause", "speed", "scrub"):
            return True
        coaching = self.attended and self.status.state != "finished"
        return coaching or action not in ("cue", "pause", "send", "speed", "scrub", "rollback")

    def action_send(self, command: Command) -> None:
        if self._engine and self.attended:
            self._engine.write(encode(command))
        elif command != "pause":
            self.say("That did nothing: the agent is not being coached just now.")

    def action_cue(self, sign: int) -> None:
        seen: Scene | None = self._view.seen()
        if not (self._engine and seen and seen.step >= 0 and seen.step in self._view.appeared):
            self.say("That cue was not taken: there is no action on screen to judge.")
        else:
            reaction = None if seen.paused else self.app.link.key_time - self._view.appeared[seen.step]
            self.action_send(Feedback(sign, seen.step, reaction))

    def action_pause(self) -> None:
        super().action_pause()
        if self._scenes:
            self.action_send("play" if self._scenes[-1].paused else "pause")

    def action_speed(self, factor: float) -> None:
        if self.players:
            super().action_speed(factor)
        else:
            self.action_send("faster" if factor > 1 else "slower")

    def action_scrub(self, by: int) -> None:
        if self.players:
            super().action_scrub(by)
        elif by > 0 and not self._back:
            self.action_send("step")
        elif self._scenes:
            self.action_send("pause")
            self._back = min(self._back - by, len(self._scenes) - 1)
            self._show()

    def action_rollback(self) -> None:
        if self._scenes and self._scenes[-1].cues:
            self.app.push_screen(Rollback(self._scenes[-1].cues), self._roll_back)
        else:
            self.say("There is no earlier policy yet.")

    def action_resume(self) -> None:
        self._displaced = False
        super().action_resume()
        self.refresh_bindings()

    def _roll_back(self, keep: int | None) -> None:
        if keep is not None:
            self.action_send(Rewind(keep))

    async def _stay_connected(self) -> None:
        while True:
            if self.run.live and not self._displaced:
                with suppress(OSError, asyncio.IncompleteReadError):  # not listening yet, or any longer
                    await self._listen()
                self._engine = None
            await asyncio.sleep(_POLL)

    async def _listen(self) -> None:
        reader, writer = await asyncio.open_unix_connection(address(self.run.folder), limit=MAX_LINE)
        self._scenes.clear()
        self._view.appeared.clear()
        self._engine, self._back = writer, 0
        with closing(writer):
            while (line := await reader.readuntil()) != b"\n":
                self._receive(Scene.decode(line))
        self._displaced = True
        self.refresh_bindings()

    def _receive(self, scene: Scene) -> None:
        if self._scenes and len(scene.cues) > len(self._scenes[-1].cues):
            self._flash = (scene.cues[-1][0], monotonic() + _FLASH)
            self.set_timer(_FLASH + 0.01, self._show)
        if self._scenes and self._scenes[-1].frame == scene.frame:
            self._scenes.pop()
        self._scenes.append(scene)
        self._back *= scene.paused
        if scene.news:
            self.say(scene.news, TEXT, seconds=2)
        self._show()

    def _show(self) -> None:
        if not self._scenes:
            return
        scene = replace(self._scenes[-1 - self._back], paused=self._scenes[-1].paused)
        sign, until = self._flash
        if scene.probabilities:
            action = f"{panels.glyph(scene.actions, scene.recent[-1])} {scene.actions[scene.recent[-1]]}"
        else:
            action = "new episode"
        width = self._view.size.width
        word, colour = SIGNS[sign] if monotonic() < until else ("", TEXT)
        caption = f" {word.upper()} ".center(width, "█") if word else action.center(width)
        rows = self._view.size.height - 1
        rows = rows if scene.picture is None else gauge_rows(len(scene.readings), rows, width, self.settings.gauges)
        gauges = self._gauges.lines(scene.readings, rows, width, exact=scene.paused or scene.picture is None)
        self.set_class(scene.overview is None, "-mapless")
        self._view.show(scene.picture, scene, [*gauges, [(caption, colour)]])
        self._map.show(scene.overview)

    def _show_panels(self, scene: Scene) -> None:
        """Called as a frame goes out, so that these never send more than the link can take either."""
        if not self._scenes:
            return
        latest = self._scenes[-1]
        self._actions.show(partial(panels.probabilities, scene))
        self._strip.show(partial(panels.strip, latest, scene.step))
        if latest.cues != self._cues:
            self._cues, good = latest.cues, sum(sign > 0 for sign, _ in latest.cues)
            counts = (f"{good} good  ", GOOD), (f"{len(latest.cues) - good} bad", BAD)
            self._chart.border_title = Text.assemble("Cues  ", *counts)
            self._chart.plot(*(panels.cumulative_cues(latest.cues) if latest.cues else ()))
        self._show_status()

    def poll(self) -> None:
        if self.app.link.stalled and self._scenes and not self._scenes[-1].paused:
            self.action_send("pause")
        self.read_status()
        self.play_agent(in_place_of=self.query_one("#live"))
        self._show_status()

    def _show_status(self) -> None:
        detail = Text()
        if self._scenes:
            scene, budget = self._scenes[-1], self.settings.cues
            pace = f"{scene.pace:g} steps/s" if self.attended else "simulated"
            words = f"episode {scene.episode + 1} · {pace} · {len(scene.cues)}/{budget} cues "
            detail = Text(words, MUTED) + meter(len(scene.cues), budget, 8)
        self._title.show(self.title_of("Coaching"), detail)
        if (remark := self._remark()) != self._notice.content:
            self._notice.update(remark)

    def _remark(self) -> Text:
        state, message = self.status.state, self.status.message
        if notice := self.engine_notice():
            return notice
        if state == "finished":
            more = f"\nTo go on, or to undo: {self.run.reopen} --cues 20" * self.attended
            return self.result(outcome(self.run)) + Text(more, MUTED)
        if self._displaced:
            return Text("Another terminal has taken over this run. Enter takes it back.", WARN)
        if not (self._engine and self._scenes):
            if state == "waiting":
                host = self.run.meta.host
                message = "Connecting" if host == gethostname() else f"The engine is on {host}. Open the run there."
            return Text(message, WARN)
        if self._scenes[-1].step < 0:
            return Text("Space starts the agent. Tap - after a wrong action, and + after a right one.", WARN)
        if self._scenes[-1].paused:
            return Text("Paused. A cue now goes to exactly the step on screen.", WARN)
        return Text()
