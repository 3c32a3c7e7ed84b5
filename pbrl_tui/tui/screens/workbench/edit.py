"""The Edit tab: the rules as text, beside what the edit would do."""

import atexit
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import TextArea
from textual.widgets.text_area import Selection as TextSelection

from pbrl_dsl import Diagnostic, Rule, SourceError, printable, read_source
from pbrl_tui.errors import PbrlError
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.preview import Preview, preview, refit_preview
from pbrl_tui.explain.support import scored_label
from pbrl_tui.explain.words import count, percent
from pbrl_tui.reward.editing.rewrite import delete, toggle_pin, weight_span
from pbrl_tui.store.edits import LEARNERS, current, keep_draft, problem, save
from pbrl_tui.store.run import RULES
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.screens.workbench.background import Background
from pbrl_tui.tui.screens.workbench.parts import Notes, Selection, Tab, coloured, entitle, ink
from pbrl_tui.tui.screens.workbench.pictures import MapView
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, TEXT, WARN

MAX_LISTED = 20
PAUSE = 0.4
"""Seconds without a key before the refit is previewed."""
_SEVERITY = {"error": BAD, "warning": WARN}


class RulesArea(TextArea):
    _marked: Sequence[Diagnostic] = ()

    def __init__(self) -> None:
        super().__init__(show_line_numbers=True, soft_wrap=False, highlight_cursor_line=False, classes="panel")
        self.cursor_blink = False

    def mark(self, diagnostics: Sequence[Diagnostic]) -> None:
        if diagnostics != self._marked:
            self._marked = diagnostics
            self.notify_style_update()  # forgets the lines that it has drawn
            self.refresh()

    async def on_key(self, event: events.Key) -> None:
        """Act on a cursor key here. Left to bubble, it would come after letters that a slow link sent along with it."""
        bound = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if bound and bound.node is self and await self.app.run_action(bound.binding.action, self):
            event.stop().prevent_default()

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        line.plain = "\t".join(map(printable, line.plain.split("\t")))
        coloured(line)
        for each in self._marked:
            if each.span.line == line_index + 1:
                line.stylize(f"underline {_SEVERITY[each.severity]}", each.span.column - 1, each.span.end - 1)
        return line


class EditTab(Tab):
    """A refit never changes the text under a person's hands: their save is merged with it instead."""

    TITLE, KEY = "Edit", "e"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "save", tooltip="Make these rules the reward"),
        Binding("ctrl+r", "reload", "reload", tooltip="Load the reward as it stands; ctrl+z brings your text back"),
        Binding("escape", "screen.open('r')", "leave the editor", tooltip="Go to the rules; your text stays here"),
    ]

    def __init__(self, page: Page, selection: Selection) -> None:
        super().__init__(page, selection)
        self._area = RulesArea()
        self._loaded: str | None = None
        self._draft: str | None = None
        self._left_at: object = None  # where the cursor was after a save; while it stays there, refits are loaded
        self._previews, self._refits = Background(self), Background(self, PAUSE)

    def compose(self) -> ComposeResult:
        yield self._area
        with Container(id="effects"):
            yield from (MapView(), Notes())

    @property
    def _unsaved(self) -> bool:
        return self._loaded is not None and self._area.text != self._loaded

    def enter(self, purpose: str) -> None:
        if not self._unsaved:
            draft = self.run.meta.draft if self._loaded is None else None
            self._load(self._stored(), draft)
            self._draft = draft or self._draft
            if not (draft or self.study.problem):
                rules = self.scores.rules.rules
                self._area.move_cursor((rules[min(self.selection.rule, len(rules) - 1)].line - 1, 0))
        if purpose and self._area.text == self.scores.rules.text:
            self._begin(purpose)
        elif purpose:
            self.say("The editor holds other text. Save it or reload first.")
        self.draw()

    def _begin(self, purpose: str) -> None:
        """Make the edit that a key of the Rules tab asks for, and leave it for the person to save."""
        rules, rule, term = self.scores.rules, self.selection.rule, self.selection.term
        if term is not None:
            term -= [at for at, _ in self.scores.terms].index(rule)
        line, column, end = weight_span(rules.rules[rule], term)
        self._left_at = None
        if purpose == "change":
            self._area.selection = TextSelection((line - 1, column - 1), (line - 1, end - 1))
        else:
            self._replace((toggle_pin if purpose == "pin" else delete)(rules, rule, term))
            self._area.move_cursor((line - 1, 0))
        self.call_after_refresh(self._scroll_back)

    def _scroll_back(self) -> None:
        """While it was hidden the editor had no width, and so scrolled too far."""
        self._area.scroll_x = 0
        self._area.scroll_cursor_visible()

    def draw(self) -> None:
        if not self._unsaved and self._left_at == self._area.selection:
            self._load(self._stored())
            self._left_at = self._area.selection
        longest = max(line.find("->") for line in self._area.document.lines)
        self._area.soft_wrap = longest + 16 > (self._area.size.width or self.screen.size.width)  # keeps values in sight
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        entitle(self._area, RULES + " · not saved" * self._unsaved)
        self._refits.cancel()
        self._previews.submit(partial(preview, self.scores, self._area.text), partial(self._show, self.scores))

    def on_unmount(self) -> None:
        """Text that was not saved waits for the next visit, even after a dropped line. If it cannot, it is printed."""
        draft = self._area.text if self._unsaved else None
        try:
            keep_draft(self.run, draft, self._draft)
        except PbrlError as error:
            if draft:
                message = printable(f"{error}\nThis is the text that you had not saved:\n\n{draft}")
                atexit.register(print, message, file=sys.stderr)

    def action_save(self) -> None:
        try:
            aside = save(self.run, self._area.text, self._loaded or "")
        except PbrlError as error:
            cause = str(error).rpartition(f"{self.run.folder}/")[2]
            self.say(f"Not saved; your text stays here. {cause}", BAD, 10)
            return
        self._load(self._stored())  # with its new revision, so that the next save is an edit of this one
        self._left_at = self._area.selection
        moved = f" An outside edit with errors is in {aside.name}." if aside else ""
        if problem(self.run):
            self.say(f"Saved with errors. The last good reward stands until they are mended.{moved}")
        else:
            self.say(f"Saved as revision {len(self.run.versions)}.{moved}", GOOD, 10 if aside else 4)
        self.post_message(self.Changed())

    def action_reload(self) -> None:
        self._load(self._stored(with_errors=False))

    def _stored(self, *, with_errors: bool = True) -> str:
        if with_errors and problem(self.run):
            with suppress(SourceError):
                return read_source(self.run.folder / RULES).removeprefix("\ufeff").replace("\r\n", "\n")
        return (current(self.run) or self.study.versions[-1]).text

    def _load(self, text: str, draft: str | None = None) -> None:
        if self._loaded is None:
            self._area.load_text(draft or text)
        elif self._area.text != text:
            self._replace(text)
        self._loaded = text

    def _replace(self, text: str) -> None:
        area, cursor = self._area, self._area.cursor_location
        area.history.checkpoint()
        area.replace(text, (0, 0), area.document.end)
        area.move_cursor(cursor)

    def _show(self, before: RuleScores, effect: Preview | SourceError, refit: RuleScores | str | None = None) -> None:
        diagnostics = effect.warnings if isinstance(effect, Preview) else effect.diagnostics
        self._area.mark(diagnostics)
        lines = [
            ink(f"Line {each.span.line}: {each.message}. ", _SEVERITY[each.severity]) + ink(each.hint, MUTED)
            for each in diagnostics[:MAX_LISTED]
        ]
        if sound := isinstance(effect, Preview):
            if refit is None and effect.notes and self.run.kind in LEARNERS:
                refit, job = "", partial(refit_preview, before.evidence, effect.constraints)
                self._refits.submit(job, partial(self._show, before, effect))
            view, drawn = self.query_one(MapView), refit if isinstance(refit, RuleScores) else effect.after
            view.heading = "Refitted: " * (drawn is refit)
            view.draw(drawn, self.axes(drawn, first=effect.features))
            lines = [*_consequences(before, effect, refit), *lines]
        self.query_one(Notes).show("If you save" if sound else "Errors", lines)


def _consequences(before: RuleScores, effect: Preview, refit: RuleScores | str | None) -> Iterator[Text]:
    """`refit` is None if none will follow, and empty until it is known."""
    after = effect.after
    if before.evidence.pairs:
        was, saved = before.contradicted, after.contradicted
        now = refit.contradicted if isinstance(refit, RuleScores) else saved
        later = f", {now:,} refitted" * isinstance(refit, RuleScores)
        colour = BAD if now > was else GOOD if now < was else TEXT
        yield ink(f"Labels contradicted: {was:,} → {saved:,}{later}", f"bold {colour}")
    summary = f"Changes {percent(effect.changed)} of the steps."
    if before.evidence.pairs and effect.changed:
        summary += f" Contradicts {count(len(effect.broken), 'more label')}, and mends {effect.mended:,}."
    yield ink(summary)
    yield from (ink(note, ACCENT) for note in effect.notes[:MAX_LISTED])
    if isinstance(refit, RuleScores):
        yield ink("The refit that follows:", f"bold {TEXT}")
        new = {
            name: formula for name, formula in refit.rules.derived.items() if after.rules.derived.get(name) != formula
        }
        yield from (coloured(ink(f"feature {name} = {formula}")) for name, formula in new.items())
        yield from (coloured(ink(_briefly(rule))) for rule in refit.rules.rules[:MAX_LISTED])
    elif refit is not None:
        yield ink(f"The refit will fail. {refit}", BAD) if refit else ink("Refitting…", MUTED)
    yield from (ink(str(scored_label(after, label)), MUTED) for label in effect.broken[:MAX_LISTED].tolist())


def _briefly(rule: Rule) -> str:
    terms = [replace(term, spread=None, comment="") for term in rule.terms]
    return rule.with_terms(terms).text.replace("\n", "\n  ")
