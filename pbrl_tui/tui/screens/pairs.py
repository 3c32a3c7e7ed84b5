"""The pair screen: two clips, and a key to say which is better."""

import math
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.binding import Binding, BindingType

from pbrl_tui.errors import RunError
from pbrl_tui.explain.raters import describe_labels
from pbrl_tui.settings import Teach
from pbrl_tui.store.database import Busy
from pbrl_tui.store.labels import Pair
from pbrl_tui.store.queue import PairQueue
from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.training import TrainingScreen
from pbrl_tui.tui.theme import GOOD, LEFT, MUTED, RIGHT, TEXT, WARN
from pbrl_tui.tui.widgets.panels import meter

MIN_REACTION = 0.2
"""Seconds that a pair must have been on screen before a key can be an answer to it. Nobody reacts sooner."""
_AHEAD = 2
_RETRY = 0.4
_ANSWERS = {
    1.0: ("left", LEFT),
    0.7: ("left, slightly", LEFT),
    0.5: ("equal", TEXT),
    0.3: ("right, slightly", RIGHT),
    0.0: ("right", RIGHT),
    None: ("cannot tell", TEXT),
}


class PairScreen(TrainingScreen, inherit_bindings=False):
    HELP = """
    Watch both clips, and say which shows more of what you want. From your answers pbrl learns a few reward rules, and
    the agent trains on them while you go on. If both clips are bad, pick the less bad one.

    Each answer is on disk before the next pair appears, so you can quit, or lose the line, at any moment. The line
    under the clips says how often the rules foresaw your answers, and when more answers have stopped helping.

    Others can label at the same time, with `pbrl open RUN --rater NAME`. A few pairs go to two of you, and that line
    then says how often you agree.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "answer(1.0)", "better", tooltip="The left clip is better"),
        Binding("right", "answer(0.0)", "better", tooltip="The right clip is better"),
        Binding("shift+left", "answer(0.7)", show=False, tooltip="The left clip is slightly better"),
        Binding("shift+right", "answer(0.3)", show=False, tooltip="The right clip is slightly better"),
        Binding("down", "answer(0.5)", "equal", tooltip="They are as good as each other"),
        Binding("n", "answer(None)", "can't tell", tooltip="Cannot tell: skips the pair, and spends no label"),
        Binding("u", "undo", "undo", tooltip="Take back your last answer"),
        Binding("r", "panels", show=False, tooltip="Show or hide the rules and the learning curve"),
        *TrainingScreen.BINDINGS,
    ]
    ONCE = ("left", "right", "shift+left", "shift+right", "down", "n", "u")

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._queue = PairQueue(run)
        self._pair: Pair | None = None
        self._unsaved: tuple[Pair, float | None] | None = None
        """An answer that waits for another program to let go of the run."""
        self._agreement = (0, Text())
        """With the other raters, and the edition of the labels that it was worked out for."""
        self._last = Text()
        self._used = run.labels.used

    def on_mount(self) -> None:
        self.app.afterwards.callback(self._leave)

    @property
    def _labelling(self) -> bool:
        return self._used < self._budget and (self.status.state != "finished" or self._pair is not None)

    @property
    def _budget(self) -> int:
        assert isinstance(self.settings, Teach)
        return self.settings.labels

    def show_clips(self) -> None:
        self._used = self.run.labels.used
        asking = self.attended and self._used < self._budget
        if self.attended:
            self._queue.advance()
        if self._queue.pair is not self._pair:
            self._pair = self._queue.pair
            if self._pair:
                self.player.play(*self._pair.clips, titles=("← left", "right →"))
                self.player.paused = False
        coming = self._queue.coming()[:_AHEAD] if asking else []
        self.player.prepare([pair.clips for pair in coming])
        if self.has_class("-asking") != (asking and self._labelling):
            self.toggle_class("-asking")
            self.refresh_bindings()
        if not (self._labelling or self.settings.offline):
            super().show_clips()
        elif not (self.attended and self._labelling) and self.summary and (pair := self.summary.latest):
            verdicts = {1: ("✓ better", "worse"), 0: ("equal", "equal"), -1: ("worse", "✓ better")}
            lead = (pair.preference or 0) - 0.5
            self.watch_clips((pair.left, pair.right), verdicts[(lead > 0) - (lead < 0)])
        elif not self._pair:
            self.player.clear("Finding the next pair…" if self._used else "Playing the first episodes…")

    def heading(self) -> tuple[str, Text]:
        budget = self._budget
        count = Text.assemble((f" {self._used}", f"bold {TEXT}"), (f" of {budget} labels", MUTED))
        if not self._labelling:
            words, progress = super().heading()
            return words, count + " " + progress
        words = "Which is better?" if self.attended else f"Simulated teacher: {self.run.settings_as(Teach).teacher}"
        if self.attended and self.run.labels.raters() - {self.run.rater}:
            words += f"  {self.run.rater}"
        bar = meter(self._used, budget, 8 if self.size.width < 100 else 24)
        return words, bar + count + Text(f", {budget - self._used} left", MUTED)

    def remark(self) -> Text:
        parts = [part for part in (self._last, self._with_others()) if part]
        if self.summary and (progress := self.summary.progress).agreement is not None:
            colour = {"still helping": GOOD, "too early": MUTED}.get(progress.verdict, WARN)
            if self.size.width >= 140:
                lately = f", and {progress.lately:.0%} lately" if progress.verdict == "stopped helping" else ""
                record = f"The rules foresaw {progress.agreement:.0%} of {progress.judged} labels{lately}. "
                parts.append(Text.assemble((record, MUTED), (progress.sentence, colour)))
            else:
                verdict = {"too early": "", "no information": " · no information in labels"}.get(
                    progress.verdict, f" · labels {progress.verdict}"
                )
                parts.append(Text.assemble((f"rules foresaw {progress.agreement:.0%}", MUTED), (verdict, colour)))
        elif self.summary and self.summary.progress.verdict == "no information":
            parts.append(Text(self.summary.progress.sentence, WARN))
        elif self._pair and not parts:
            camera = " a d turn the camera." * self.player.turns
            parts.append(Text(f"← or → picks the better clip; Shift if slightly.{camera}", MUTED))
        return Text("   ").join(parts)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("answer", "panels"):
            return self.has_class("-asking")
        return self.attended if action == "undo" else super().check_action(action, parameters)

    def action_answer(self, preference: float | None) -> None:
        if self._unsaved:
            self.say("Your last answer is not saved yet, so that key was not counted.", seconds=2)
        elif self._pair is None or not self.player.seen(MIN_REACTION):
            self.say("That key came before the pair was on screen, so it was not counted.", seconds=2)
        else:
            self._unsaved = self._pair, preference
            self._save(first=True)

    def action_undo(self) -> None:
        if self._unsaved:
            self._unsaved, self._last, self.trouble = None, Text(), ""
            return
        try:
            pair = self._queue.undo()
        except RunError as error:
            self.say(f"That answer was not taken back. {error}")
            return
        if pair is None:
            self.say("There is no answer to take back.", seconds=2)
        elif self._queue.pair is pair:
            self._stored(Text(f"↶ took back “{_words(pair)}”", WARN))
        else:
            self._stored(Text(f"↶ changed an earlier label back to “{_words(self.run.labels.get(pair.id))}”", WARN))

    def action_panels(self) -> None:
        self.toggle_class("-toggled")

    def _save(self, *, first: bool = False) -> None:
        if not self._unsaved:
            return
        pair, preference = self._unsaved
        try:
            self._queue.answer(pair, preference)
        except Busy as error:
            if not first:
                self._last, self.trouble = Text("… not saved yet", WARN), f"{error} Your answer will be saved then."
            self.set_timer(0.01 if first else _RETRY, self._save)
        except RunError as error:
            self._unsaved, self.trouble = None, f"That answer was not saved. {error}"
            self.poll()
        else:
            self._unsaved, (words, colour) = None, _ANSWERS[preference]
            self._stored(Text.assemble(("✓ ", GOOD), (words, colour)))

    def _leave(self) -> None:
        if self._unsaved:
            self._queue.answer(*self._unsaved, patience=math.inf)
        self._queue.close()

    def _with_others(self) -> Text:
        log = self.run.labels
        if self.attended and (edition := log.edition) != self._agreement[0]:
            labels, words = log.current() if len(log.raters()) > 1 else [], ""
            for rater in describe_labels(labels, np.full(len(labels), np.nan)).raters:
                if rater.name == self.run.rater and rater.with_others is not None:
                    words = f"others agree on {rater.with_others:.0%} of {rater.shared} shared"
            self._agreement = edition, Text(words, MUTED)
        return self._agreement[1]

    def _stored(self, acknowledgement: Text) -> None:
        """The person is here and has changed the labels, so an engine that has left must come back."""
        self._last, self.trouble = acknowledgement, ""
        self.say("")
        self.poll()
        if self.status.state in ("stopped", "finished"):
            self.action_resume()


def _words(pair: Pair) -> str:
    return _ANSWERS.get(pair.preference, ("a label",))[0]
