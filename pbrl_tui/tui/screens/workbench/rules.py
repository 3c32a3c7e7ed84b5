"""The Rules tab: the tree, and the evidence for each rule."""

from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from pbrl_tui.explain.essentials import doubts, overview
from pbrl_tui.explain.history import estimate
from pbrl_tui.explain.tree import outline
from pbrl_tui.explain.words import count, percent
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, coloured, fitted, ink
from pbrl_tui.tui.screens.workbench.pictures import FigureView, MapView, shades
from pbrl_tui.tui.theme import ACCENT, FAINT, WARN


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
        self.query_one(MapView).draw(self.scores, self.study.axes)
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        flags, summary = [ink(f"! {doubt}", WARN) for doubt in doubts(self.study)], " ".join(overview(self.study))
        if (rule := self.rule) is None:
            self.query_one(Notes).show("This run", [*flags[:1], summary, *flags[1:]])
            rule = int(np.argmax(self._means))
        else:
            self.query_one(Notes).show(f"Rule {rule + 1}", [*self._about(rule), *flags, summary])
        self.selection.rule = rule
        if self.screen.has_class("-wide"):
            self.query_one(FigureView).draw(estimate(self.scores, self.study.versions, rule))

    async def action_follow(self) -> None:
        if self.rule is None:
            self.say("Choose a leaf: each is a rule.")
        else:
            await self.run_action(f"screen.open({'l' if self.study.evidence.pairs else 'p'!r}, {self.rule})")

    def _about(self, number: int) -> list[str | Text]:
        rule = self.study.rules[number]
        sentence = f"It decides {percent(rule.share)} of the recorded steps."
        if self.study.evidence.pairs:
            sentence += f" It fires in {count(rule.episodes, 'labelled episode')}. "
            sentence += f"It favours the preferred clip in {count(rule.supporting, 'label')}, "
            sentence += f"and the other in {rule.opposing:,}."
        doubt = [ink(f"! {rule.doubt}", WARN)] if rule.doubt else []
        return [coloured(ink(str(self.scores.rules.rules[number]))), *doubt, sentence]

    def _columns(self, test: Text, figures: Text) -> Text:
        return fitted(test, self.query_one(Listing).size.width - 35 - 8 * bool(self.study.evidence.pairs)) + figures

    def _header(self) -> Text:
        return self._columns(
            Text(), Text(f" rule   {'reward':<17} steps" + " support" * bool(self.study.evidence.pairs))
        )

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
        figures = f" {rule.pays:<17} {percent(rule.share):>5}" + f" {rule.supporting:>7}" * bool(
            self.study.evidence.pairs
        )
        return self._columns(test, Text.assemble(f" {rule.number:>4} ", swatch, figures, " ", flag))
