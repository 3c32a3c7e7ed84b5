"""The workbench's frame: its tabs, and a study of the run that keeps up with the engine and with other editors."""

import time
from contextlib import suppress
from threading import Lock
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from pbrl_tui.engine.runs import extend, launch
from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.explain.outcome import labels_only, taught_by_person
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.words import percent
from pbrl_tui.store.edits import LEARNERS, adopt, current, needs_refit, problem
from pbrl_tui.store.meta import Status
from pbrl_tui.store.run import Run
from pbrl_tui.tui.screens.page import Page
from pbrl_tui.tui.screens.workbench.background import Background
from pbrl_tui.tui.screens.workbench.charts import ChartsTab
from pbrl_tui.tui.screens.workbench.edit import EditTab
from pbrl_tui.tui.screens.workbench.episodes import EpisodesTab
from pbrl_tui.tui.screens.workbench.extension import GoOnDialog
from pbrl_tui.tui.screens.workbench.labels import LabelsTab
from pbrl_tui.tui.screens.workbench.map import MapTab
from pbrl_tui.tui.screens.workbench.parts import Notes, Selection, Tab, ink
from pbrl_tui.tui.screens.workbench.rules import RulesTab
from pbrl_tui.tui.screens.workbench.versions import VersionsTab
from pbrl_tui.tui.theme import ACCENT, BAD, MUTED, SURFACE, WARN
from pbrl_tui.tui.widgets.bars import KeyBar, TitleBar

TABS: tuple[type[Tab], ...] = (RulesTab, MapTab, ChartsTab, EpisodesTab, LabelsTab, VersionsTab, EditTab)
LOOK_EVERY = 0.5
NEW_EPISODES_EVERY = 5.0


class WorkbenchScreen(Page):
    HELP = """
    See what the reward does and why, mend it, and go on. The underlined letter opens each tab, and ! marks whatever
    the labels do not back.

    In Edit, or in any editor on the run's reward.pbrl: a rule or a term that you change or add is pinned, and the
    rest is still learnt. Write `ignore NAME` to learn again without a feature.
    """
    ONCE = frozenset({"ctrl+r"})
    CSS_PATH = "workbench.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "turn(1)", "next tab", priority=True, tooltip="Go to the next tab; with shift, the previous"),
        Binding("shift+tab", "turn(-1)", show=False, priority=True),
        *(Binding(tab.KEY, f"open('{tab.KEY}')", show=False) for tab in TABS),
        Binding("g", "go_on", "go on", tooltip="Take more labels, or train some more"),
        Binding("t", "reveal", "true reward", tooltip="Show or hide the environment's own reward"),
        Binding("w,escape", "back", "back", tooltip="Go back to the run"),
        Binding("pagedown,]", "read(1)", show=False, key_display="]", tooltip="Scroll the notes down"),
        Binding("[", "read(-1)", show=False, tooltip="Scroll the notes up"),
    ]

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        selection = Selection()
        self._tabs = [tab(self, selection) for tab in TABS]
        self._tab: Tab | None = None
        self._study: Study | None = None
        self._looking = Lock()
        self._news: object = None
        self._progress: object = None
        self._refitted: object = None
        self._failure = ""
        self._rest_until = 0.0
        self._reveal = False
        self._validator = Background(self)

    def compose(self) -> ComposeResult:
        yield from (TitleBar(), Static(id="tabs"), Static(id="problem"), *self._tabs, KeyBar())

    def on_mount(self) -> None:
        self.query_one(TitleBar).show(str(self.run.folder), "reading…")
        self.look()
        self.set_interval(LOOK_EVERY, lambda: self._looking.locked() or self.look())

    @on(Tab.Changed)
    @work(thread=True)
    def look(self) -> None:
        """Store any editor's save, study the run again if it has changed, and have a finished run refitted."""
        run = self.run
        with self._looking:
            with suppress(PbrlError):  # the run is read-only, full or busy: it is shown as it is written
                adopt(run)
            status, version = run.status(), current(run)
            news = version and version.text, run.labels.edition, problem(run)
            progress = len(run.episodes), status.state
            due = news != self._news or (progress != self._progress and time.monotonic() > self._rest_until)
            study = None
            if due:
                study, self._news, self._progress = self._studied(), news, progress
            idle = run.kind in LEARNERS and status.state == "finished" and not run.live
            if idle and news != self._refitted and needs_refit(run):
                with suppress(PbrlError):  # another screen was first, or the run cannot be written now
                    launch(run)
                    self._refitted = news
            self.call_later(self._show, status, study)

    def _studied(self) -> Study | None:
        started = time.monotonic()
        try:
            study, self._failure = Study(self.run, reveal=self._reveal, defer=True), ""
        except RunError as error:
            self._failure = f"Mend reward.pbrl in any editor. {error}"
            return None
        _ = study.axes, study.suspects, study.terms  # here, so that no key waits for them
        self._rest_until = started + max(NEW_EPISODES_EVERY, 20 * (time.monotonic() - started))
        return study

    def _show(self, status: Status, study: Study | None) -> None:
        """`study` is None if nothing has changed."""
        if study:
            self._study = study
            for tab in self._tabs:
                tab.study = study
            if self._tab and self._tab.suits(study):
                self._tab.draw()
                self._draw_tabs()
            else:
                self.action_open(self._offered[0].KEY)
            self._validator.submit(study.cross_validate, lambda _: self._redraw())
        self._draw_frame(status)

    def on_resize(self) -> None:
        self.call_after_refresh(self._redraw)

    def _redraw(self) -> None:
        if self._tab:
            self._tab.draw()

    @property
    def _offered(self) -> list[Tab]:
        return [tab for tab in self._tabs if self._study and tab.suits(self._study)]

    @property
    def _is_visit(self) -> bool:
        """Whether the run's own screen lies beneath."""
        return any(isinstance(each, Page) and each is not self for each in self.app.screen_stack)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "reveal":
            return taught_by_person(self.run)
        return action != "back" or self._is_visit

    def action_open(self, key: str, purpose: str = "") -> None:
        if opened := next((tab for tab in self._offered if key == tab.KEY), None):
            self._tab = opened
            for tab in self._tabs:
                tab.display = tab is opened
            opened.enter(purpose)
            self.set_focus(next(each for each in (opened, *opened.query("*")) if each.can_focus))
            self._draw_tabs()

    def action_turn(self, by: int) -> None:
        if self._tab:
            offered = self._offered
            self.action_open(offered[(offered.index(self._tab) + by) % len(offered)].KEY)

    def action_read(self, by: int) -> None:
        for notes in self._tab.query(Notes) if self._tab else ():
            notes.scroll_relative(y=by * max(notes.size.height - 1, 1), animate=False)

    def action_reveal(self) -> None:
        self._reveal, self._news = not self._reveal, None
        self.look()

    def action_back(self) -> None:
        self.app.pop_screen()

    def action_go_on(self) -> None:
        run = self.run
        offers = {"teach": {"labels": 0, "steps": 20_000}, "train": {"steps": 20_000}, "coach": {"cues": 20}}
        offered = {"labels": 20} if labels_only(run) else offers.get(run.kind, {})
        if run.live:
            self.say("The run is going on already.")
        elif run.status().state != "finished":
            self._go_on({})
        elif offered:
            self.app.push_screen(GoOnDialog(offered), lambda more: self._go_on(more) if more else None)
        else:
            self.say(f"This run has no agent. Train one: pbrl train ENV --reward {run.word}", seconds=8)

    def _go_on(self, more: dict[str, int]) -> None:
        try:
            extend(self.run, more.get("labels") or more.get("cues"), more.get("steps"))
            launch(self.run)
        except PbrlError as error:
            self.say(str(error))
            return
        if self._is_visit:
            self.app.pop_screen()
        else:
            self.post_message(self.Open(self.run))

    def _draw_tabs(self) -> None:
        line = Text()
        for tab in self._offered:
            title = Text(f" {tab.TITLE} ", f"bold {ACCENT} on {SURFACE}" if tab is self._tab else MUTED)
            letter = title.plain.lower().index(tab.KEY)
            title.stylize(f"underline {ACCENT}", letter, letter + 1)
            line += title + " "
        self.query_one("#tabs", Static).update(line)

    def _draw_frame(self, status: Status) -> None:
        study = self._study
        facts: list[str] = [status.state]
        if study and study.scores:
            facts.append(f"revision {len(study.versions)}")
            if study.agreement is not None:
                facts.append(f"predicts {percent(study.agreement)} of held-out labels")
        self.query_one(TitleBar).show(self.run.folder.resolve().name, " · ".join(facts))
        trouble = self._failure or (status.message if status.state == "failed" else "")
        if study and study.problem:
            first = study.problem.splitlines()[0].rpartition("/reward.pbrl")[2]
            trouble = f"The last good reward stands. reward.pbrl{first}"
        caveats = study.outcome.caveats if study else []
        notice = trouble or " ".join(each.sentence("press g") for each in caveats)
        bar = self.query_one("#problem", Static)
        if bar.content != (text := ink(f" {notice}", BAD if trouble else WARN)):
            bar.update(text)
        bar.display = bool(notice)
