"""Watches a run: its agent's first episode beside its latest, its rules, its learning curve and its result."""

import asyncio
from time import monotonic
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.widgets import Static

from pbrl_tui.data.feedback import Clip
from pbrl_tui.explain.outcome import Outcome, outcome
from pbrl_tui.settings import Train
from pbrl_tui.store import edits
from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.live import RESUME_KEY, REVEAL_KEY, WORKBENCH_KEY, LivePage
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.theme import MUTED, WARN
from pbrl_tui.tui.widgets.bars import Bar, KeyBar, TitleBar
from pbrl_tui.tui.widgets.chart import Chart, Line
from pbrl_tui.tui.widgets.panels import RulesPanel, meter
from pbrl_tui.tui.widgets.player import PLAYER_KEYS, ClipPlayer
from pbrl_tui.tui.widgets.summary import Summary, SummaryReader

_DWELL = 6.0  # seconds that a watched clip stays before a newer one takes its place
_SUMMARY_EVERY = 0.7
_CURVES = {True: "True return", False: "Return by these rules"}


class TrainingScreen(LivePage):
    HELP = """
    The agent is training. On the left is the run's first episode, and on the right its latest, which still has some
    random exploration in it. The curve shows the mean return of its episodes against the steps taken.

    The training runs in a process of its own, so it goes on if you quit or the line drops. Once it has finished,
    `pbrl play RUN` shows the agent on fresh episodes.
    """
    BINDINGS: ClassVar[list[BindingType]] = [RESUME_KEY, *PLAYER_KEYS, REVEAL_KEY, WORKBENCH_KEY]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012 - Textual's own attributes
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.settings = run.settings
        self.summary: Summary | None = None
        self._given_rules = isinstance(self.settings, Train) and bool(self.settings.reward)
        self._external = bool(run.meta.settings.get("external"))
        self._outcome: Outcome | None = None
        self._reader = SummaryReader(run)
        self._watched: tuple[Clip, ...] = ()
        self._watched_at = 0.0
        self.player, self._title, self._line = ClipPlayer(run), TitleBar(), Bar()
        self._notice = Static(id="notice")
        self._chart = Chart("The curve starts once the agent trains.", classes="panel")
        taught = run.kind == "teach" or self._given_rules
        own = "None: the agent learns the environment's own reward."
        self._rules = RulesPanel("The rules appear after the first labels." if taught else own)
        self._chart.border_title = _CURVES[self._true_curve]
        self._chart.display = not self.settings.offline  # recorded episodes have no agent

    def compose(self) -> ComposeResult:
        yield self._title
        with Container(id="stage"):
            yield self.player
            yield Container(self._rules, self._chart, id="panels")
        yield self._notice
        yield self._line
        yield KeyBar()

    def on_mount(self) -> None:
        self.run_worker(self._keep_summary())

    def on_screen_resume(self) -> None:
        self.settings = self.run.settings  # the workbench can extend a run

    def poll(self) -> None:
        if not self.is_active and isinstance(self.app.screen, Page):  # the workbench is over it
            return
        self.read_status(hold=self._still)
        self.show_clips()
        self.play_agent(in_place_of=self.player)
        heading, detail = self.heading()
        self._title.show(self.title_of(heading), detail)
        self._line.show(self.remark(), self._engine())
        result = self.result(self._outcome) if self.status.state == "finished" and self._outcome else Text()
        notice = Text("\n").join(filter(None, (self.engine_notice() or self._edit_notice(), result)))
        self._notice.display = bool(notice)
        if notice != self._notice.content:
            self._notice.update(notice)

    @property
    def _true_curve(self) -> bool:
        return self.reveal and not self._given_rules

    @property
    def _still(self) -> bool:
        """Whether to hold the figures as they are, so that nothing is sent."""
        return any(player.paused for player in self.players) or self.app.link.stalled

    def show_clips(self) -> None:
        if self.summary and (newest := self.summary.newest_episode) is not None:
            self.watch_clips((Clip(0), Clip(newest)), ("first episode", "latest episode"))
        else:
            self.player.clear("Playing the first episodes…")

    def watch_clips(self, clips: tuple[Clip, ...], titles: tuple[str, ...]) -> None:
        """Play `clips`, once those before them have had their turn."""
        due = monotonic() > self._watched_at + _DWELL and not self.player.paused
        if clips != self.player.clips and (due or self.player.clips != self._watched or not self._watched):
            self._watched, self._watched_at = clips, monotonic()
            self.player.play(*clips, titles=titles)

    def heading(self) -> tuple[str, Text]:
        """The two ends of the title bar."""
        status = self.status
        words = {"finished": "Finished", "failed": "Failed", "stopped": "Stopped"}.get(status.state)
        words = words or ("Your trainer" if self._external else "Training" if self._chart.display else "Learning rules")
        return words, meter(status.step, status.steps, 16) if status.steps else Text()

    def remark(self) -> Text:
        """The line under the clips."""
        return Text()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "reveal":
            return self.attended and self._chart.display
        return action != "resume" or self.status.state in ("stopped", "failed")

    def _engine(self) -> Text:
        status = self.status
        if status.state == "running" and status.message != "Training":
            return Text(status.message, MUTED)
        return Text(f"step {status.step:,}" if status.step and status.state != "finished" else "", MUTED)

    def _edit_notice(self) -> Text:
        first = (edits.problem(self.run) or "").partition("\n")[0]
        return Text(first and f"reward.pbrl has errors, so the last good reward trains on: {first}", WARN)

    async def _keep_summary(self) -> None:
        summarised = None
        while True:
            self._outcome = await asyncio.to_thread(outcome, self.run) if self.status.state == "finished" else None
            true = self._true_curve
            state = (self.run.labels.edition, len(self.run.versions), len(self.run.episodes))
            asked = self._chart.border_title != _CURVES[true]
            if asked or (state != summarised and not self._still):
                summarised, self.summary = state, await asyncio.to_thread(self._reader.read, true_reward=true)
                self._rules.show(self.summary.rules)
                self._chart.border_title = _CURVES[true]
                self._chart.plot(Line(*self.summary.curve))
            await asyncio.sleep(_SUMMARY_EVERY)
