"""The Map tab: the reward over two features."""

from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pbrl_tui.explain.study import Study
from pbrl_tui.explain.words import figure
from pbrl_tui.tui.screens.workbench.parts import Notes, Tab, coloured, ink
from pbrl_tui.tui.screens.workbench.pictures import MapView
from pbrl_tui.tui.theme import MUTED

DRAWN = 10


class MapTab(Tab):
    TITLE, KEY = "Map", "m"
    can_focus = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(0, -1)", "across", key_display="←", tooltip="Put the previous feature across"),
        Binding("right", "turn(0, 1)", "across", key_display="→", tooltip="Put the next feature across"),
        Binding("up", "turn(1, -1)", "upward", key_display="↑", tooltip="Put the previous feature upward"),
        Binding("down", "turn(1, 1)", "upward", key_display="↓", tooltip="Put the next feature upward"),
        Binding("o", "overlay", "episodes", tooltip="Draw the last episodes, the best, the flagged, or none"),
        Binding("n", "ended", "ended", tooltip="Show the reward of absorbing states, or of those before the end"),
    ]
    _OVERLAYS = ("last", "best", "flagged", "no")
    _overlay = 0
    _ended: bool | None = None

    @classmethod
    def suits(cls, study: Study) -> bool:
        return bool(study.axes)

    def compose(self) -> ComposeResult:
        yield from (MapView(), Notes(id="legend"))

    def draw(self) -> None:
        returns, overlay = self.scores.returns, self._OVERLAYS[self._overlay]
        episodes = {
            "last": range(len(returns))[-DRAWN:],
            "best": np.argsort(returns)[-DRAWN:].tolist(),
            "flagged": [each.episode for each in self.study.suspects[:DRAWN]],
        }.get(overlay, [])
        view = self.query_one(MapView)
        view.draw(self.scores, self.axes(self.scores), episodes, ended=self._ended)
        view.border_subtitle = f"averaged over other features · {overlay} episodes drawn"
        legend = [ink(f"{r.number:>2} {figure(r.mean):>6} ", MUTED) + coloured(ink(r.when)) for r in self.study.rules]
        self.query_one(Notes).show("Rules", legend)

    def action_turn(self, axis: int, by: int) -> None:
        shown = self.axes(self.scores)[:2]
        if len(shown) == 2:
            others = [name for name in self.study.axes if name != shown[1 - axis]]
            shown[axis] = others[(others.index(shown[axis]) + by) % len(others)]
            self.selection.axes = shown
            self.draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "ended" or bool(self.study.evidence.steps.absorbing_steps.any())

    def action_ended(self) -> None:
        self._ended = not self._ended
        self.draw()

    def action_overlay(self) -> None:
        self._overlay = (self._overlay + 1) % len(self._OVERLAYS)
        self.draw()
