"""The home screen: choose a task and a way to teach it, or a past run."""

import asyncio
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from pbrl_tui.errors import PbrlError
from pbrl_tui.tui.screens.base import BasePage
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, WARN
from pbrl_tui.tui.widgets.bars import KeyBar, TitleBar

TASKS = {
    "Pendulum-v1": ("teach", "Swing a rod up, and hold it there"),
    "CartPole-v1": ("teach", "Balance a pole on a cart"),
    "FoodLava-v0": ("teach", "Reach the food, and avoid the lava"),
    "RoboCar-v0": ("teach", "Drive a car to its goal"),
    "Acrobot-v1": ("teach", "Swing a two-link arm over a line"),
    "LunarLander-v3": ("teach", "Land softly between two flags"),
    "RoomGoal-v0": ("coach", "Find a gold block, seeing only pixels"),
    "RoomPatrol-v0": ("coach", "Circle the block, seeing only pixels"),
}
"""Each task's usual way of teaching, and something that a person might teach in it."""
_MAX_RUNS = 100
_STATES = {"running": ACCENT, "waiting": WARN, "finished": GOOD, "failed": BAD}


class _Choices(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.start", "start", tooltip="Start this task in its usual way, or open this run")
    ]


class HomeScreen(BasePage):
    HELP = """
    There are two ways to show an agent what you want. Teach: you watch two clips at a time and pick the better; pbrl
    learns reward rules that you can read and edit, and trains an agent on them. Coach: you watch the agent act, and tap
    good or bad.

    For an environment of your own, type a Gymnasium id, module:Id, module:factory or a .py file. Past runs are those
    under runs/ in this folder; opening one resumes it. `pbrl --help` lists the commands and their settings.
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "start('teach')", "teach", tooltip="Teach this task by comparing clips"),
        Binding("c", "start('coach')", "coach", tooltip="Coach this task live"),
        Binding("escape", "back", show=False),
    ]

    def __init__(self, problem: str = "") -> None:
        super().__init__()
        self._problem = problem
        self.command: list[str] = []
        self._way = "teach"
        tasks = [
            Option(_row((name, ""), (way, ACCENT), (goal, MUTED)), f"task:{name}")
            for name, (way, goal) in TASKS.items()
        ]
        other = Option(_row(("Another…", ""), ("teach", ACCENT), ("Any Gymnasium environment", MUTED)), "task:")
        self._choices = _Choices(_heading("Start"), *tasks, other)
        self._typed = Input(placeholder="An id, module:Id, module:factory or file.py. Esc goes back.")

    def compose(self) -> ComposeResult:
        title = TitleBar()
        title.show("Teach an agent from your terminal")
        yield title
        with Vertical():
            yield Static(
                Text.assemble(
                    ("teach", ACCENT),
                    ("  Pick the better of two clips. Get reward rules and an agent.\n", MUTED),
                    ("coach", ACCENT),
                    ("  Watch the agent live, and tap good or bad.", MUTED),
                )
            )
            if self._problem:
                yield Static(Text(self._problem, BAD))
            yield self._choices
            yield self._typed
        yield KeyBar()

    def on_mount(self) -> None:
        self._choices.highlighted = 1
        self._choices.focus()
        self.call_after_refresh(self.run_worker, self._list_runs)

    def on_option_list_option_selected(self) -> None:
        self.action_start()

    def on_input_submitted(self) -> None:
        if name := self._typed.value.strip():
            self._leave_for(self._way, name)

    def action_start(self, way: str = "") -> None:
        option = self._choices.highlighted_option
        kind, _, name = ((option and option.id) or "").partition(":")
        if kind == "run":
            self._leave_for("open", name)
        elif name:
            self._leave_for(way or TASKS[name][0], name)
        else:
            self._way = self._typed.border_title = way or "teach"
            self._typed.display = True
            self._typed.focus()

    def action_back(self) -> None:
        self._typed.display = False
        self._choices.focus()

    def _leave_for(self, verb: str, name: str) -> None:
        self.command = [verb, "--", name]
        self.app.exit()

    async def _list_runs(self) -> None:
        if runs := await asyncio.to_thread(_past_runs):
            self._choices.add_options([Option("", disabled=True), _heading("Go on"), *runs])


def _past_runs() -> list[Option]:
    from pbrl_tui.settings import Teach
    from pbrl_tui.store.run import Run, find_runs

    options = []
    for folder in find_runs()[:_MAX_RUNS]:
        try:
            run = Run(folder)
            status, kind = run.status(), run.kind
            amount = (
                f"{run.labels.used} of {run.settings_as(Teach).labels} labels"
                if kind == "teach"
                else f"step {status.step:,}"
            )
            about = Text.assemble((status.state, _STATES.get(status.state, MUTED)), (f", {amount}", MUTED))
            run.database.close()
        except PbrlError:
            kind, about = "", Text("unreadable", BAD)
        options.append(Option(_row((str(folder.relative_to("runs")), ""), (kind, ACCENT), about), f"run:{folder}"))
    return options


def _heading(words: str) -> Option:
    return Option(Text(words, f"bold {MUTED}"), disabled=True)


def _row(*cells: tuple[str, str] | Text) -> Text:
    row = Text(" ", no_wrap=True, overflow="ellipsis")
    for cell, width in zip(cells, (25, 7, 40), strict=True):
        text = Text.assemble(cell)
        text.truncate(width, overflow="ellipsis", pad=True)
        row += text + " "
    row.rstrip()
    return row
