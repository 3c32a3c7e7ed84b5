"""The Episodes tab: any episode playing, with its report card."""

from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Static

from pbrl_tui.data.feedback import Clip
from pbrl_tui.explain.cards import report_card
from pbrl_tui.explain.step_rewards import StepRewards
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.words import figure
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, coloured, fitted, ink
from pbrl_tui.tui.screens.workbench.pictures import MapView
from pbrl_tui.tui.theme import ACCENT, MUTED, WARN
from pbrl_tui.tui.widgets.player import PLAYER_KEYS, ClipPlayer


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
        return study.scores is not None and study.evidence.steps.episodes > 0

    def compose(self) -> ComposeResult:
        yield Listing()
        with Vertical():
            with Vertical(id="stage"):
                yield from (ClipPlayer(self.run), MapView())
            yield from (Static(id="now"), Notes())

    def enter(self, purpose: str) -> None:
        self._rule = self.selection.rule if purpose else None
        self.draw(stay=not purpose)

    def draw(self, *, stay: bool = True) -> None:
        returns, order = self.scores.returns, self._ORDERS[self._order]
        self._doubts = {each.episode: each.doubt for each in self.study.suspects}
        flagged = np.isin(np.arange(len(returns)), list(self._doubts))
        ranks = {"Flagged": ~flagged, "Latest": -np.arange(len(returns)), "Worst": returns}
        keys, title = np.lexsort((-returns, np.asarray(ranks.get(order, -returns)))), f"{order} first"
        if self._rule is not None and self._rule < len(self.study.rules):
            keys, title = np.argsort(-self.scores.time[: len(returns), self._rule]), f"Most in rule {self._rule + 1}"
        header = "episode  return" + "    true" * bool(self.study.evidence.truth)
        self.query_one(Listing).show(title, keys.tolist(), self._row, lambda: Text(header), stay=stay)
        self.on_listing_moved()

    def action_sort(self) -> None:
        self._order, self._rule = (self._order + (self._rule is None)) % len(self._ORDERS), None
        self.draw(stay=False)

    def on_listing_moved(self) -> None:
        episode = self.query_one(Listing).chosen or 0
        card = report_card(self.scores, episode)
        flags = [ink(f"! {self._doubts[episode]}", WARN)] if episode in self._doubts else []
        self.query_one(Notes).show("Report card", [card.headline, *flags, *card.lines])
        self.query_one(MapView).draw(self.scores, self.axes(self.scores), [episode])
        player = self.query_one(ClipPlayer)
        if episode != self._playing:
            self._playing = episode
            player.play(Clip(episode), titles=[f"Episode {self.study.evidence.name(episode)}"])
        self._rewards, self._told = StepRewards(self.run, self.study.evidence.recording.episodes[episode]), None
        self.on_clip_player_stepped()

    def on_clip_player_stepped(self) -> None:
        """Name the rule that fires. While the clip plays, the return moves only now and then, as that is cheaper."""
        player = self.query_one(ClipPlayer)
        now = self._rewards.at(player.step)
        last = player.step >= self.study.evidence.steps.lengths[self._playing or 0]
        if (news := (now.source, player.step if player.paused or last else player.step // 10 * 10)) != self._told:
            self._told = news
            head = ink(f" Reward {figure(now.reward)}", f"bold {ACCENT}"), f" · return so far {figure(now.total)}"
            terms = [coloured(ink(text)) + f" = {paid:.2f}" for paid, text in now.terms]
            parts = ink(" · ", MUTED).join([ink(now.source.removesuffix(": otherwise")), *terms])
            self.query_one("#now", Static).update(Text.assemble(*head, "\n ", parts), layout=False)

    def _row(self, episode: int) -> Text:
        evidence = self.study.evidence
        true = f" {figure(evidence.truth.returns[episode]):>7}" if evidence.truth else ""
        row = fitted(evidence.name(episode), 7) + f" {figure(self.scores.returns[episode]):>7}" + ink(true, MUTED)
        return row + ink(" !" * (episode in self._doubts), WARN)
