"""The Rules tab: the tree, and the evidence for each rule."""

import re
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pbrl_tui.explain.essentials import doubts, overview
from pbrl_tui.explain.history import estimate
from pbrl_tui.explain.terms import TermSupport, curve
from pbrl_tui.explain.tree import Branch, outline
from pbrl_tui.explain.words import count, percent
from pbrl_tui.store.edits import LEARNERS
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, coloured, fitted, ink
from pbrl_tui.tui.screens.workbench.pictures import FigureView, MapView, shades
from pbrl_tui.tui.theme import ACCENT, FAINT, MUTED, WARN


class RulesTab(Tab):
    TITLE, KEY = "Rules", "r"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "follow('evidence')", "evidence", tooltip="Go to the labels and clips that bear on this"),
        Binding("space", "follow('pin')", "pin", tooltip="Pin this rule or term, or take its pin back"),
        Binding("equals_sign", "follow('change')", "change", key_display="=", tooltip="Change its number"),
        Binding(
            "x", "follow('delete')", "delete", tooltip="Delete it. The editor shows what that does before you save"
        ),
    ]

    def compose(self) -> ComposeResult:
        yield from (Listing(), MapView(), Notes(), FigureView())

    @property
    def _chosen(self) -> Branch:
        return self._outline[self.query_one(Listing).chosen or 0][1]

    def draw(self) -> None:
        self._outline = list(outline(self.study.diagram))
        self._doubted = {each.feature for each in self.study.importances if each.doubt}
        self._means = [rule.mean or 0.0 for rule in self.study.rules]
        self.query_one(Listing).show("Tree", range(len(self._outline)), self._row, self._header)
        self.query_one(MapView).draw(self.scores, self.study.axes)
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        flags, summary = [ink(f"! {doubt}", WARN) for doubt in doubts(self.study)], " ".join(overview(self.study))
        rule, term = self._chosen.rule, self._chosen.term
        if rule is None:
            self.query_one(Notes).show("This run", [*flags[:1], summary, *flags[1:]])
            rule = int(np.argmax(self._means))
        elif term is None:
            self.query_one(Notes).show(f"Rule {rule + 1}", [*self._about(rule), *flags, summary])
        else:
            self.query_one(Notes).show(
                f"A term of rule {rule + 1}", [self.study.terms[term].sentence(), *flags, summary]
            )
        self.selection.rule, self.selection.term = rule, term
        drawn = None if term is None else curve(self.scores, term)
        self.set_class(drawn is not None, "-term")
        if drawn or self.screen.has_class("-wide"):
            self.query_one(FigureView).draw(drawn or estimate(self.scores, self.study.versions, rule))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return parameters != ("pin",) or self.run.kind in LEARNERS

    async def action_follow(self, purpose: str) -> None:
        tab = "e" if purpose != "evidence" else "l" if self.study.evidence.pairs else "p"
        if self._chosen.rule is None:
            self.say("Choose a leaf, which is a rule, or one of its terms.")
        else:
            self.on_listing_moved()  # over a slow link, this key may come before the news of the last move
            await self.run_action(f"screen.open({tab!r}, {purpose!r})")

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
        room = self.query_one(Listing).size.width - 35 - 8 * bool(self.study.evidence.pairs)
        return Text.assemble(fitted(test, room), figures)

    def _header(self) -> Text:
        return self._columns(
            Text(), Text(f" rule   {'reward':<17} steps" + " support" * bool(self.study.evidence.pairs))
        )

    def _row(self, position: int) -> Text:
        lines, branch = self._outline[position]
        test = ink(lines, FAINT) + coloured(ink(branch.test))
        if branch.term is None and self._doubted & set(branch.test.split()):
            test += ink(" !", WARN)
        if branch.rule is None:
            return test
        if branch.term is not None:
            return self._term_row(test, self.study.terms[branch.term])
        rule = self.study.rules[branch.rule]
        swatch = ink("█", str(shades(self._means[branch.rule], min(self._means), max(self._means))))
        flag = ink("pin", ACCENT) if rule.pinned else ink("!" * bool(rule.doubt), WARN)
        figures = f" {rule.pays:<17} {percent(rule.share):>5}" + f" {rule.supporting:>7}" * bool(
            self.study.evidence.pairs
        )
        return self._columns(test, Text.assemble(f" {rule.number:>4} ", swatch, figures, " ", flag))

    def _term_row(self, text: Text, term: TermSupport) -> Text:
        """It takes the room of a rule's number and reward."""
        share = f"{percent(term.share)} of variation" * bool(term.share)
        labels = f" {term.supporting if term.share else '':>7}" * bool(self.study.evidence.pairs)
        doubted = term.doubt or self._doubted.intersection(re.findall(r"\w+", term.text))
        flag = ink("pin", ACCENT) if term.pinned else ink("!" * bool(doubted), WARN)
        room = self.query_one(Listing).size.width - 22 - len(labels)
        return Text.assemble(fitted(text, room), ink(f" {share:>17}", MUTED), labels, " ", flag)
