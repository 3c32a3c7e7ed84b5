"""The tabs that ask why: episodes with their report cards, and labels with their clips."""

from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Static

from pbrl_tui.data.feedback import Clip
from pbrl_tui.explain.cards import moment, report_card
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.support import by_disagreement, by_support, dispute
from pbrl_tui.explain.words import choice, figure
from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, coloured, fitted, ink
from pbrl_tui.tui.screens.workbench.pictures import MapView
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, WARN
from pbrl_tui.tui.widgets.player import PLAYER_KEYS, ClipPlayer

_COLOURS = {"agrees": GOOD, "contradicts": BAD, "ties": MUTED}


class EpisodesTab(Tab):
    TITLE, KEY = "Episodes", "p"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "sort", "sort", tooltip="List the best first, the flagged, the latest, or the worst"),
        *PLAYER_KEYS,
    ]
    _ORDERS = ("Best", "Flagged", "Latest", "Worst")
    _order = 0
    _rule: int | None = None
    _playing: int | None = None
    _told: object = None

    @classmethod
    def suits(cls, study: Study) -> bool:
        return study.reading is not None and study.evidence.steps.episodes > 0

    def compose(self) -> ComposeResult:
        yield Listing()
        with Vertical():
            with Vertical(id="stage"):
                yield from (ClipPlayer(self.run), MapView())
            yield from (Static(id="now"), Notes())

    def enter(self, rule: int | None) -> None:
        self._rule = rule
        self.draw(stay=rule is None)

    def draw(self, *, stay: bool = True) -> None:
        returns, order = self.reading.returns, self._ORDERS[self._order]
        self._doubts = {each.episode: each.doubt for each in self.study.suspects}
        flagged = np.isin(np.arange(len(returns)), list(self._doubts))
        ranks = {"Flagged": ~flagged, "Latest": -np.arange(len(returns)), "Worst": returns}
        keys, title = np.lexsort((-returns, np.asarray(ranks.get(order, -returns)))), f"{order} first"
        if self._rule is not None and self._rule < len(self.study.rules):
            keys, title = np.argsort(-self.reading.time[: len(returns), self._rule]), f"Most in rule {self._rule + 1}"
        header = "episode  return" + "    true" * bool(self.study.evidence.truth)
        self.query_one(Listing).show(title, keys.tolist(), self._row, lambda: Text(header), stay=stay)
        self.on_listing_moved()

    def action_sort(self) -> None:
        self._order, self._rule = (self._order + (self._rule is None)) % len(self._ORDERS), None
        self.draw(stay=False)

    def on_listing_moved(self) -> None:
        episode = self.query_one(Listing).chosen or 0
        card = report_card(self.reading, episode)
        flags = [ink(f"! {self._doubts[episode]}", WARN)] if episode in self._doubts else []
        self.query_one(Notes).show("Report card", [card.headline, *flags, *card.lines])
        self.query_one(MapView).draw(self.reading, self.screen.axes(self.reading), [episode])
        player = self.query_one(ClipPlayer)
        if episode != self._playing:
            self._playing = episode
            player.play(Clip(episode), titles=[f"Episode {self.study.evidence.name(episode)}"])
        self._told = None
        self.on_clip_player_stepped()

    def on_clip_player_stepped(self) -> None:
        """Name the rule that fires. While the clip plays, the return moves only now and then, as that is cheaper."""
        player = self.query_one(ClipPlayer)
        now = moment(self.reading, self._playing or 0, player.step)
        last = player.step >= self.study.evidence.steps.lengths[self._playing or 0]
        if (news := (now.rule, player.step if player.paused or last else player.step // 10 * 10)) != self._told:
            self._told = news
            firing = self.reading.rules.rules[now.rule].when if now.rule >= 0 else "resting"
            head = f" rule {now.rule + 1} pays {figure(now.reward)}" if now.rule >= 0 else " no rule"
            line = ink(head, f"bold {ACCENT}") + ink(f" · return so far {figure(now.so_far)}\n ")
            self.query_one("#now", Static).update(line + coloured(ink(firing)), layout=False)

    def _row(self, episode: int) -> Text:
        evidence = self.study.evidence
        true = f" {figure(evidence.truth.returns[episode]):>7}" if evidence.truth else ""
        row = fitted(evidence.name(episode), 7) + f" {figure(self.reading.returns[episode]):>7}" + ink(true, MUTED)
        return row + ink(" !" * (episode in self._doubts), WARN)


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

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._playing: int | None = None
        self._changes: list[int] = []

    @classmethod
    def suits(cls, study: Study) -> bool:
        return study.reading is not None and study.run.labels.used > 0

    def compose(self) -> ComposeResult:
        yield from (Listing(), ClipPlayer(self.run))

    def enter(self, rule: int | None) -> None:
        pairs = self.study.evidence.pairs
        order = by_disagreement(self.reading) if rule is None else by_support(self.reading, rule)
        self._listed = {pairs[label].id: pairs[label] for label in order.tolist()}
        self._pulls = {} if rule is None else {p.id: self.reading.pulls[i, rule] for i, p in enumerate(pairs)}
        self._title = "The most contradicted first" if rule is None else f"For rule {rule + 1}, then against it"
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
            self._changes.append(change)
            self._changed(pair.id)

    def action_undo(self) -> None:
        if not self._changes:
            self.screen.say("Nothing has been changed here.")
            return
        pair = self.run.labels.take_back(self._changes[-1])
        self._changes.pop()
        if pair:
            self._changed(pair.id)
        else:
            self.screen.say("That label has been changed again since, so it is left as it is.")

    def _changed(self, number: int) -> None:
        pair = self.run.labels.get(number)
        if number in self._listed:
            self._listed[number] = pair
        words = "Withdrawn." if pair.preference is None else f"Now labelled {choice(pair.preference)}."
        self.screen.say(words, GOOD, 1.5)
        self.draw()
        self.screen.look()

    def _row(self, key: int) -> Text:
        pair = self._listed[key]
        names = (self.study.evidence.name(clip.episode) + f"@{clip.start}" * bool(clip.length) for clip in pair[1:3])
        row = Text(" ").join(fitted(name, 11) for name in names)
        if pair.preference is None or key not in self._places:
            return row + ink(" withdrawn" if pair.preference is None else f" {choice(pair.preference)}", MUTED)
        label = dispute(self.reading, self._places[key])
        row += f" {choice(pair.preference):<15} {figure(label.left_return):>7} {figure(label.right_return):>7}  "
        row += ink(f"{label.verdict.removesuffix('s'):<11}", _COLOURS[label.verdict])
        side = ("for     " if self._pulls[key] > 0 else "against ") if self._pulls else ""
        return row + side + ink(pair.rater, MUTED)
