"""The Labels tab: each label with its clips, to be changed or withdrawn."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pbrl_tui.explain.study import Study
from pbrl_tui.explain.support import by_disagreement, by_support, scored_label
from pbrl_tui.explain.words import choice, figure
from pbrl_tui.tui.screens.workbench.parts import Listing, Tab, fitted, ink
from pbrl_tui.tui.theme import BAD, GOOD, MUTED
from pbrl_tui.tui.widgets.player import PLAYER_KEYS, ClipPlayer

_COLOURS = {"agrees": GOOD, "contradicts": BAD, "ties": MUTED}


class LabelsTab(Tab):
    """The list keeps its order until the person comes back to it, so that a change never moves another under a key."""

    TITLE, KEY = "Labels", "l"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "label(1.0)", "better", key_display="←", tooltip="Change the label: the left clip is better"),
        Binding("right", "label(0.0)", "better", key_display="→", tooltip="Change it: the right clip is better"),
        Binding("shift+left", "label(0.7)", show=False, tooltip="The left clip is slightly better"),
        Binding("shift+right", "label(0.3)", show=False, tooltip="The right clip is slightly better"),
        Binding("equals_sign", "label(0.5)", "equal", key_display="=", tooltip="Change it: they are equal"),
        Binding("x", "label(None)", "withdraw", tooltip="Withdraw the label"),
        Binding("u", "undo", "undo", tooltip="Undo the last change made here"),
        *PLAYER_KEYS,
    ]
    _playing: int | None = None
    _changes: tuple[int, ...] = ()

    @classmethod
    def suits(cls, study: Study) -> bool:
        return study.scores is not None and study.run.labels.used > 0

    def compose(self) -> ComposeResult:
        yield from (Listing(), ClipPlayer(self.run))

    def enter(self, purpose: str) -> None:
        pairs, rule, term = self.study.evidence.pairs, self.selection.rule, self.selection.term
        order, self._margins, self._title = by_disagreement(self.scores), {}, "The most contradicted first"
        if purpose:
            term = term if term is not None and self.study.terms[term].share else None  # a constant is its rule's
            margins = self.scores.margins[:, rule] if term is None else self.scores.term_margins[:, term]
            order, self._margins = by_support(margins), {pair.id: margins[i] for i, pair in enumerate(pairs)}
            self._title = f"For {f'rule {rule + 1}' if term is None else self.study.terms[term].text}, then against it"
        self._listed = {pairs[label].id: pairs[label] for label in order.tolist()}
        self.draw(stay=False)

    def draw(self, *, stay: bool = True) -> None:
        self._places = {pair.id: label for label, pair in enumerate(self.study.evidence.pairs)}
        header = f"{'left':<11} {'right':<11} {'label':<15} {'returns':>15}  the rules"
        self.query_one(Listing).show(self._title, list(self._listed), self._row, lambda: Text(header), stay=stay)
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        chosen, player = self.query_one(Listing).chosen, self.query_one(ClipPlayer)
        if chosen is None:
            player.clear("No label bears on this.")
        elif chosen != self._playing:
            clips = self._listed[chosen][1:3]
            player.play(*clips, titles=[f"Episode {self.study.evidence.name(c.episode)}" for c in clips])
        self._playing = chosen

    def action_label(self, preference: float | None) -> None:
        pair = self._listed.get(self.query_one(Listing).chosen or 0)
        if pair and pair.preference != preference:
            log, rater = self.run.labels, self.run.rater
            change = log.withdraw(pair.id, rater) if preference is None else log.answer(pair.id, preference, rater)
            self._changes += (change,)
            self._changed(pair.id)

    def action_undo(self) -> None:
        if not self._changes:
            self.say("Nothing has been changed here.")
            return
        pair = self.run.labels.take_back(self._changes[-1])
        self._changes = self._changes[:-1]
        if pair:
            self._changed(pair.id)
        else:
            self.say("That label has been changed again since, so it is left as it is.")

    def _changed(self, number: int) -> None:
        pair = self.run.labels.get(number)
        if number in self._listed:
            self._listed[number] = pair
        words = "Withdrawn." if pair.preference is None else f"Now labelled {choice(pair.preference)}."
        self.say(words, GOOD, 1.5)
        self.draw()
        self.post_message(self.Changed())

    def _row(self, key: int) -> Text:
        pair = self._listed[key]
        row = Text(" ").join(fitted(self.study.evidence.clip_name(clip), 11) for clip in pair[1:3])
        if pair.preference is None or key not in self._places:
            return row + ink(" withdrawn" if pair.preference is None else f" {choice(pair.preference)}", MUTED)
        label = scored_label(self.scores, self._places[key])
        row += f" {choice(pair.preference):<15} {figure(label.left_return):>7} {figure(label.right_return):>7}  "
        row += ink(f"{label.verdict.removesuffix('s'):<11}", _COLOURS[label.verdict])
        side = ("for     " if self._margins[key] > 0 else "against ") if self._margins else ""
        return row + side + ink(pair.rater, MUTED)
