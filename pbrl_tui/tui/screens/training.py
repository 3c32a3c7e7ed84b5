"""Watches a run: its agent's first episode beside its latest, its rules, its learning curve and its result."""

import asyncio
from time import monotonic
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Static

from pbrl_tui.data.feedback import Clip
from pbrl_tui.engine.runs import launch
from pbrl_tui.errors import PbrlError
from pbrl_tui.explain.outcome import Outcome, outcome, taught_by_person
from pbrl_tui.settings import Train
from pbrl_tui.store import edits
from pbrl_tui.store.run import Run
from pbrl_tui.tui.digest import Digest, Digester
from pbrl_tui.tui.screens.page import Bar, KeyBar, Page, TitleBar
from pbrl_tui.tui.theme import BAD, MUTED, WARN
from pbrl_tui.tui.widgets.chart import Chart, Line
from pbrl_tui.tui.widgets.panels import RulesPanel, meter
from pbrl_tui.tui.widgets.player import PLAYER_KEYS, ClipPlayer
from pbrl_tui.tui.widgets.result import REVEAL_KEY, result_text

POLL = 0.1
_DWELL = 6.0  # seconds that a watched clip stays before a newer one takes its place
_DIGEST_EVERY = 0.7
_LINGER = 2.0
_CURVES = {True: "True return", False: "Return by these rules"}


class TrainingScreen(Page):
    HELP = """
    The agent is training. On the left is the run's first episode, and on the right its latest, which still has some
    random exploration in it. The curve shows the mean return of its episodes against the steps taken.

    The training runs in a process of its own, so it goes on if you quit or the line drops.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "resume", "resume", tooltip="Start the engine again from where it stopped"),
        *PLAYER_KEYS,
        REVEAL_KEY,
    ]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (140, "-wide")]  # noqa: RUF012 - Textual's own attributes
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.settings = run.settings
        self.status = run.status()
        self.digest: Digest | None = None
        self.trouble = ""
        """Why the person's last action failed, if it did."""
        self._attended = taught_by_person(run)
        self._given_rules = isinstance(self.settings, Train) and bool(self.settings.reward)
        self._taught = run.kind == "teach" or self._given_rules
        self._reveal = not self._attended
        self._outcome: Outcome | None = None
        self._digester = Digester(run)
        self._watched: tuple[Clip, ...] = ()
        self._watched_at = 0.0
        self._needed_at = monotonic()
        self._noticed = Text()
        self.player, self._title, self._line = ClipPlayer(run), TitleBar(), Bar()
        self._notice = Static(id="notice")
        self._chart = Chart("The curve starts once the agent trains.", classes="panel")
        own = "None: the agent learns the environment's own reward."
        self._rules = RulesPanel("The rules appear after the first labels." if self._taught else own)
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
        self.poll()
        self.set_interval(POLL, self.poll)
        self.run_worker(self._keep_digest())

    def on_screen_resume(self) -> None:
        self.settings = self.run.settings  # the workbench can extend a run

    def poll(self) -> None:
        """Bring everything up to date with the run folder."""
        if not self.is_active and isinstance(self.app.screen, Page):  # the workbench is over it
            return
        status = self.run.status()
        if not (self._still and {status.state, self.status.state} <= {"running", "waiting"}):
            before, self.status = self.status, status
            if before.state != status.state:
                self.refresh_bindings()
        self.show_clips()
        environment = self.run.environment
        name = environment.id.rpartition("/")[2] if environment else self.run.folder.name
        heading, detail = self.heading()
        self._title.show(Text.assemble((heading, "bold"), (f"  {name}", MUTED)), detail)
        self._line.show(self.remark(), self._engine())
        if (notice := Text("\n").join(filter(None, (self._trouble(), self._result())))) != self._noticed:
            self._noticed, self._notice.display = notice, bool(notice)
            self._notice.update(notice)
        if status.state in ("running", "waiting") or self._attended:
            self._needed_at = monotonic()
        elif monotonic() > self._needed_at + _LINGER:
            self.app.exit()

    @property
    def _true_curve(self) -> bool:
        return self._reveal and not self._given_rules

    @property
    def _still(self) -> bool:
        """Whether to hold the figures as they are, so that nothing is sent."""
        return self.player.paused or self.app.link.stalled

    def show_clips(self) -> None:
        if self.digest and (newest := self.digest.newest_episode) is not None:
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
        words = words or ("Training" if self._chart.display else "Learning rules")
        return words, meter(status.step, status.steps, 16) if status.steps else Text()

    def remark(self) -> Text:
        """The line under the clips."""
        return Text()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "reveal":
            return self._attended and self._chart.display
        return action != "resume" or self.status.state in ("stopped", "failed")

    def action_reveal(self) -> None:
        self._reveal = not self._reveal
        self.poll()

    def action_resume(self) -> None:
        try:
            launch(self.run)
            self.trouble = ""
        except (PbrlError, OSError) as error:
            self.trouble = f"The engine could not start: {error}"
        self.poll()

    def _result(self) -> Text:
        finished = self.status.state == "finished"
        return result_text(self._outcome, reveal=self._reveal) if finished and self._outcome else Text()

    def _engine(self) -> Text:
        status = self.status
        if status.state == "running" and status.message != "Training":
            return Text(status.message, MUTED)
        return Text(f"step {status.step:,}" if status.step and status.state != "finished" else "", MUTED)

    def _trouble(self) -> Text:
        status = self.status
        if self.trouble:
            return Text(self.trouble, BAD)
        if status.state == "failed":
            return Text.assemble((status.message, BAD), "\nAll that was stored is safe. Enter tries again.")
        if status.state == "stopped":
            return Text(f"{status.message} Enter goes on.", WARN)
        if report := edits.problem(self.run):
            first = report.partition("\n")[0]
            return Text(f"reward.pbrl has errors, so the last good reward trains on: {first}", WARN)
        return Text()

    async def _keep_digest(self) -> None:
        digested = None
        while True:
            self._outcome = await asyncio.to_thread(outcome, self.run) if self.status.state == "finished" else None
            true = self._true_curve
            state = (self.run.labels.edition, len(self.run.versions), len(self.run.episodes))
            asked = self._chart.border_title != _CURVES[true]
            if asked or (state != digested and not self._still):
                digested, self.digest = state, await asyncio.to_thread(self._digester.read, true_reward=true)
                self._rules.show(self.digest.rules)
                self._chart.border_title = _CURVES[true]
                self._chart.plot(Line(*self.digest.curve))
            await asyncio.sleep(_DIGEST_EVERY)
