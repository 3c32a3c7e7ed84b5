"""The pair screen: two clips, and a key to say which is better."""

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from pbrl_tui.errors import RunError
from pbrl_tui.store.labels import Pair
from pbrl_tui.store.run import Run
from pbrl_tui.tui.panels import meter
from pbrl_tui.tui.theme import GOOD, LEFT, MUTED, RIGHT, TEXT, WARN
from pbrl_tui.tui.training import TrainingScreen

GLANCE = 0.2
"""Seconds that a pair must have been on screen before a key can be an answer to it. Nobody reacts sooner."""
_AHEAD = 2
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
        self._human = self.settings.teacher == "human"
        self._pair: Pair | None = None
        self._showing = 0
        """Counts the pairs put on screen, so that one shown again after an undo has a new tag."""
        self._last = Text()
        self._used = run.labels.used

    @property
    def _labelling(self) -> bool:
        return self._used < self.settings.labels and (self.status.state != "finished" or self._pair is not None)

    def show_clips(self) -> None:
        self._used = self.run.labels.used
        asking = self._human and self._used < self.settings.labels
        waiting = self.run.labels.waiting() if asking else []
        if not self._pair or self._pair.id not in (pair.id for pair in waiting):
            self._offer(waiting[0] if waiting else None)
        coming = [pair for pair in waiting if self._pair and pair.id != self._pair.id][:_AHEAD]
        self.player.prepare([(pair.left, pair.right) for pair in coming])
        if self.has_class("-asking") != (asking and self._labelling):
            self.toggle_class("-asking")
            self.refresh_bindings()
        if not (self._labelling or self.settings.from_):
            super().show_clips()
        elif not (self._human and self._labelling) and self.digest and (pair := self.digest.latest):
            verdicts = {1: ("✓ better", "worse"), 0: ("equal", "equal"), -1: ("worse", "✓ better")}
            lead = (pair.preference or 0) - 0.5
            self.watch_clips((pair.left, pair.right), verdicts[(lead > 0) - (lead < 0)])
        elif not self._pair:
            self.player.clear("Finding the next pair…" if self._used else "Playing the first episodes…")

    def heading(self) -> tuple[str, Text]:
        budget = self.settings.labels
        count = Text.assemble((f" {self._used}", f"bold {TEXT}"), (f" of {budget} labels", MUTED))
        if not self._labelling:
            words, progress = super().heading()
            return words, count + " " + progress
        words = "Which is better?" if self._human else f"Simulated teacher: {self.settings.teacher}"
        bar = meter(self._used, budget, 8 if self.size.width < 100 else 24)
        return words, bar + count + Text(f", {budget - self._used} left", MUTED)

    def remark(self) -> Text:
        parts = [self._last] if self._last else []
        if self.digest and (progress := self.digest.progress).agreement is not None:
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
        elif self.digest and self.digest.progress.verdict == "no information":
            parts.append(Text(self.digest.progress.sentence, WARN))
        elif self._pair and not parts:
            parts.append(Text("← or → picks the better clip; Shift if slightly.", MUTED))
        return Text("   ").join(parts)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("answer", "panels"):
            return self.has_class("-asking")
        return self._human if action == "undo" else super().check_action(action, parameters)

    def action_answer(self, preference: float | None) -> None:
        if self._pair is None or self.player.seen(GLANCE) != self._showing:
            self.say("That key came before the pair was on screen, so it was not counted.", seconds=2)
            return
        try:
            self.run.labels.answer(self._pair.id, preference, self.rater)
        except RunError as error:
            self.trouble = f"That answer was not saved. {error}"
            self.poll()
        else:
            words, colour = _ANSWERS[preference]
            self._stored(Text.assemble(("✓ ", GOOD), (words, colour)))

    def action_undo(self) -> None:
        try:
            pair = self.run.labels.undo(self.rater)
        except RunError as error:
            self.trouble = f"That answer was not taken back. {error}"
            self.poll()
            return
        if pair is None:
            self.say("There is no answer to take back.", seconds=2)
            return
        self._offer(pair)
        self._stored(Text(f"↶ took back “{_ANSWERS.get(pair.preference, ('a label',))[0]}”", WARN))

    def action_panels(self) -> None:
        self.toggle_class("-toggled")

    def _offer(self, pair: Pair | None) -> None:
        self._pair = pair
        if pair:
            self._showing += 1
            self.player.play(pair.left, pair.right, titles=("← left", "right →"), tag=self._showing)
            self.player.paused = False

    def _stored(self, acknowledgement: Text) -> None:
        """The person is here and has changed the labels, so an engine that has left must come back."""
        self._last, self.trouble = acknowledgement, ""
        self.say("")
        self.poll()
        if self.status.state in ("stopped", "finished"):
            self.action_resume()
