"""The tabs that look at a reward: its rules, its map and its charts."""

from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Vertical

from pbrl_tui.explain.charts import charts
from pbrl_tui.explain.essentials import doubts, overview, payment
from pbrl_tui.explain.history import estimate
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.tree import outline
from pbrl_tui.explain.words import count, figure, percent
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, coloured, fitted, ink
from pbrl_tui.tui.screens.workbench.pictures import FigureView, MapView, shades
from pbrl_tui.tui.theme import ACCENT, FAINT, MUTED, WARN

DRAWN = 10


class RulesTab(Tab):
    TITLE, KEY = "Rules", "r"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "follow", "evidence", tooltip="Go to the labels and clips that bear on this rule"),
    ]

    def compose(self) -> ComposeResult:
        with Vertical():
            yield from (Listing(), Notes())
        with Vertical(classes="wide-only"):
            yield from (MapView(), FigureView())

    @property
    def rule(self) -> int | None:
        chosen = self.query_one(Listing).chosen
        return None if chosen is None else self._outline[chosen][1].rule

    def draw(self) -> None:
        self._outline = list(outline(self.study.diagram))
        self._doubted = {each.feature for each in self.study.importances if each.doubt}
        self._means = [rule.mean or 0.0 for rule in self.study.rules]
        self.query_one(Listing).show("Tree", range(len(self._outline)), self._row, self._header)
        self.query_one(MapView).draw(self.reading, self.study.axes)
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        flags, summary = [ink(f"! {doubt}", WARN) for doubt in doubts(self.study)], " ".join(overview(self.study))
        if (rule := self.rule) is None:
            self.query_one(Notes).show("This run", [*flags[:1], summary, *flags[1:]])
            rule = int(np.argmax(self._means))
        else:
            self.query_one(Notes).show(f"Rule {rule + 1}", [*self._about(rule), *flags, summary])
        self.screen.rule = rule
        if self.screen.has_class("-wide"):
            self.query_one(FigureView).draw(estimate(self.reading, self.study.versions, rule))

    def action_follow(self) -> None:
        if self.rule is None:
            self.screen.say("Choose a leaf: each is a rule.")
        else:
            self.screen.action_open("l" if self.study.evidence.pairs else "p", self.rule)

    def _about(self, number: int) -> list[str | Text]:
        rule = self.study.rules[number]
        sentence = f"It decides {percent(rule.share)} of the recorded steps."
        if self.study.evidence.pairs:
            sentence += f" It fires in {count(rule.episodes, 'labelled episode')}. "
            sentence += f"It favours the preferred clip in {count(rule.supporting, 'label')}, "
            sentence += f"and the other in {rule.opposing:,}."
        doubt = [ink(f"! {rule.doubt}", WARN)] if rule.doubt else []
        return [coloured(ink(str(self.reading.rules.rules[number]))), *doubt, sentence]

    def _columns(self, test: Text, number: str, swatch: Text, pays: str, share: str, labels: str, flag: Text) -> Text:
        figures = f" {pays:<17} {share:>5}" + (f" {labels:>7}" if self.study.evidence.pairs else "")
        room = self.query_one(Listing).size.width - len(figures) - 11
        return Text.assemble(fitted(test, room), f" {number:>4} ", swatch, figures, " ", flag)

    def _header(self) -> Text:
        return self._columns(Text(), "rule", Text(" "), "reward", "steps", "support", Text())

    def _row(self, position: int) -> Text:
        lines, branch = self._outline[position]
        test = ink(lines, FAINT) + coloured(ink(branch.test))
        if self._doubted & set(branch.test.split()):
            test += ink(" !", WARN)
        if branch.rule is None:
            return test
        rule = self.study.rules[branch.rule]
        swatch = ink("█", str(shades(self._means[branch.rule], min(self._means), max(self._means))))
        flag = ink("pin", ACCENT) if rule.pinned else ink("!" * bool(rule.doubt), WARN)
        return self._columns(
            test, str(rule.number), swatch, payment(rule), percent(rule.share), f"{rule.supporting}", flag
        )


class MapTab(Tab):
    TITLE, KEY = "Map", "m"
    can_focus = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(0, -1)", "across", key_display="←", tooltip="Put the previous feature across"),
        Binding("right", "turn(0, 1)", "across", key_display="→", tooltip="Put the next feature across"),
        Binding("up", "turn(1, -1)", "upward", key_display="↑", tooltip="Put the previous feature upward"),
        Binding("down", "turn(1, 1)", "upward", key_display="↓", tooltip="Put the next feature upward"),
        Binding("o", "overlay", "episodes", tooltip="Draw the last episodes, the best, the flagged, or none"),
        Binding("n", "ended", "ended", tooltip="Show the reward of resting steps, or of those before the end"),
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
        returns, overlay = self.reading.returns, self._OVERLAYS[self._overlay]
        episodes = {
            "last": range(len(returns))[-DRAWN:],
            "best": np.argsort(returns)[-DRAWN:].tolist(),
            "flagged": [each.episode for each in self.study.suspects[:DRAWN]],
        }.get(overlay, [])
        view = self.query_one(MapView)
        view.draw(self.reading, self.screen.axes(self.reading), episodes, ended=self._ended)
        view.border_subtitle = f"averaged over other features · {overlay} episodes drawn"
        legend = [ink(f"{r.number:>2} {figure(r.mean):>6} ", MUTED) + coloured(ink(r.when)) for r in self.study.rules]
        self.query_one(Notes).show("Rules", legend)

    def action_turn(self, axis: int, by: int) -> None:
        shown = self.screen.axes(self.reading)[:2]
        if len(shown) == 2:
            others = [name for name in self.study.axes if name != shown[1 - axis]]
            shown[axis] = others[(others.index(shown[axis]) + by) % len(others)]
            self.screen.chosen_axes = shown
            self.draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "ended" or bool(self.study.evidence.steps.absorbing_steps.any())

    def action_ended(self) -> None:
        self._ended = not self._ended
        self.draw()

    def action_overlay(self) -> None:
        self._overlay = (self._overlay + 1) % len(self._OVERLAYS)
        self.draw()


class ChartsTab(Tab):
    """A wide screen shows four charts at a time."""

    TITLE, KEY = "Charts", "c"

    @classmethod
    def suits(cls, study: Study) -> bool:
        return True

    def compose(self) -> ComposeResult:
        yield Listing()
        with Grid():
            yield from (FigureView() for _ in range(4))

    def draw(self) -> None:
        self._figures = charts(self.study)
        if self.study.reading and len(self.study.versions) > 1:
            rule = min(self.screen.rule, len(self.study.rules) - 1)
            self._figures.append(estimate(self.reading, self.study.versions, rule))
        title = "Charts" if self._figures else "Nothing to chart yet"
        self.query_one(Listing).show(title, range(len(self._figures)), lambda i: ink(self._figures[i].title))
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        chosen, together = self.query_one(Listing).chosen or 0, 4 if self.screen.has_class("-wide") else 1
        page = self._figures[chosen - chosen % together :][:together]
        for position, view in enumerate(self.query(FigureView)):
            view.display = position < len(page)
            if view.display:
                view.set_class(position == chosen % together and together > 1, "chosen")
                view.draw(page[position])
