"""What the screens that follow a run's engine share: its state, resuming it, and its result."""

from time import monotonic

from rich.text import Text
from textual.binding import Binding
from textual.widget import Widget

from pbrl_tui.agents.playback import has_one_copy
from pbrl_tui.engine.runs import launch
from pbrl_tui.errors import PbrlError
from pbrl_tui.explain.outcome import Outcome, taught_by_person
from pbrl_tui.store.run import POLICY, Run
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.theme import BAD, GOOD, MUTED, TEXT, WARN
from pbrl_tui.tui.widgets.agent import AgentPlayer

RESUME_KEY = Binding("enter", "resume", "resume", tooltip="Start the engine again from where it stopped")
REVEAL_KEY = Binding("t", "reveal", "true reward", tooltip="Show or hide the environment's own reward")
WORKBENCH_KEY = Binding("w", "workbench", "workbench", tooltip="Open the workbench, to study and edit the rules")
_POLL = 0.1
_LINGER = 2.0  # seconds that the screen stays once a run that needs no person has ended


class LivePage(Page):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.status = run.status()
        self.attended = taught_by_person(run)
        self.reveal = not self.attended
        """Whether to show the true reward."""
        self.trouble = ""
        """Why the person's last action failed, if it did."""
        self._needed_at = monotonic()
        self._finished = False

    def on_mount(self) -> None:
        self.poll()
        self.set_interval(_POLL, self.poll)

    def poll(self) -> None:
        """Bring the screen up to date with the run folder."""
        raise NotImplementedError

    def read_status(self, *, hold: bool = False) -> None:
        """With `hold`, the figures of a run that is going on stay as they are."""
        before, status = self.status, self.run.status()
        if not (hold and {status.state, before.state} <= {"running", "waiting"}):
            self.status = status
        if before.state != self.status.state:
            self.refresh_bindings()
        if status.state in ("running", "waiting") or self.attended or not self.is_active:
            self._needed_at = monotonic()
        elif monotonic() > self._needed_at + _LINGER:
            self.app.exit()

    def engine_notice(self) -> Text:
        if self.trouble:
            return Text(self.trouble, BAD)
        if self.status.state == "failed":
            return Text.assemble((self.status.message, BAD), "\nAll that was stored is safe. Enter tries again.")
        return Text(f"{self.status.message} Enter goes on." if self.status.state == "stopped" else "", WARN)

    def result(self, outcome: Outcome) -> Text:
        first, *others = outcome.scores(reveal=self.reveal) or [""]
        lines = [Text(f"Done. {first}".rstrip(), f"bold {WARN if outcome.caveats else GOOD}")]
        lines += [Text(line, TEXT) for line in others]
        lines += [Text(caveat.sentence("press w, then g"), WARN) for caveat in outcome.caveats]
        if outcome.true and not self.reveal:
            lines.append(Text(f"t shows the score by {outcome.true.measure}.", MUTED))
        return Text("\n").join(lines)

    def play_agent(self, in_place_of: Widget) -> None:
        """Call on each poll: while the run is finished, its kept policy plays where that widget was."""
        if (finished := self.status.state == "finished" and self.attended) == self._finished:
            return
        self._finished = finished
        self.query(AgentPlayer).remove()
        has_agent = self.run.kind == "coach" or (self.run.folder / POLICY).is_file()
        playing = finished and has_agent and not has_one_copy(self.run)
        in_place_of.display = not playing
        if playing:
            self.mount(AgentPlayer(self.run), after=in_place_of)

    def action_reveal(self) -> None:
        self.reveal = not self.reveal
        self.poll()

    def action_resume(self) -> None:
        try:
            launch(self.run)
            self.trouble = ""
        except (PbrlError, OSError) as error:
            self.trouble = f"The engine could not start: {error}"
        self.poll()

    def action_workbench(self) -> None:
        self.post_message(self.Open(self.run, workbench=True))
