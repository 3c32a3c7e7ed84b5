"""The Versions tab: compares versions, and restores one."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.explain.diff import diff
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.history import lineage, snapshot
from pbrl_tui.store.edits import restore
from pbrl_tui.store.versions import Version
from pbrl_tui.tui.screens.workbench.parts import Listing, Notes, Tab, ink
from pbrl_tui.tui.screens.workbench.pictures import MapView
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, TEXT, WARN

MAX_CHANGES = 100


class VersionsTab(Tab):
    TITLE, KEY = "Versions", "v"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b", "base", "compare with this", tooltip="Compare the others with this version; again, to stop"),
        Binding("ctrl+r", "restore", "restore", tooltip="Make this version the reward again, until the labels change"),
    ]
    _base: int | None = None

    def compose(self) -> ComposeResult:
        yield Listing()
        with Vertical():
            with Horizontal(classes="wide-only"):
                yield from (MapView(), MapView())
            yield Notes()

    def enter(self, purpose: str) -> None:
        self.draw(stay=False)

    def draw(self, *, stay: bool = True) -> None:
        newest_first, header = range(len(self.study.versions), 0, -1), Text(" rev by      labels rules")
        self.query_one(Listing).show("Versions", newest_first, self._row, lambda: header, stay=stay)
        self.on_listing_moved()

    def on_listing_moved(self) -> None:
        revision = self.query_one(Listing).chosen or 1
        old, new = (self.study.versions[each - 1] for each in (self._base or max(revision - 1, 1), revision))
        self.query_one(Notes).show(f"From revision {old.revision} to {new.revision}", list(self._compare(old, new)))

    def action_base(self) -> None:
        chosen = self.query_one(Listing).chosen
        self._base = None if self._base == chosen else chosen
        self.draw()

    def action_restore(self) -> None:
        revision = self.query_one(Listing).chosen or 1
        try:
            aside = restore(self.run, revision)
        except PbrlError as error:
            self.say(f"Not restored. {error}", BAD, seconds=10)
            return
        moved = f" Your edit with errors is in {aside.name}." if aside else ""
        self.say(f"Revision {revision} is the reward again.{moved}", GOOD)
        self.post_message(self.Changed())

    def _compare(self, old: Version, new: Version) -> Iterator[str | Text]:
        yield from (ink(note, ACCENT) for note in (new.record or {}).get("notes", ()) if new.author == "person")
        evidence = self.study.evidence
        try:
            scorings = [RuleScores(evidence, each.rules) for each in (old, new)]
        except RunError as error:
            yield ink(str(error), WARN)
        else:
            for view, version, scores in zip(self.query(MapView), (old, new), scorings, strict=True):
                view.heading = f"Revision {version.revision}: "
                view.draw(scores, self.axes(*scorings))
            if evidence.pairs:
                yield "Today's labels contradicted: " + " → ".join(f"{each.contradicted:,}" for each in scorings)
        if (before := snapshot(evidence, old)) and (after := snapshot(evidence, new)):
            yield from lineage(before, after).lines()
        lines = diff(old.rules, new.rules).lines()
        yield from (ink(line, MUTED) for line in lines[:MAX_CHANGES])
        if len(lines) > MAX_CHANGES:
            yield f"And {len(lines) - MAX_CHANGES:,} more."

    def _row(self, revision: int) -> Text:
        version = self.study.versions[revision - 1]
        row = f"{revision:>4} {version.author:<7} {version.labels:>6} {len(version.rules.rules):>5}"
        return ink(row, ACCENT if version.author == "person" else TEXT) + ink(" ◆" * (revision == self._base), WARN)
