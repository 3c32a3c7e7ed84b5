"""The parts of the coaching screen."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import OptionList

from pbrl_tui.engine.coaching.link import STRIP, Scene
from pbrl_tui.tui.terminal.video import Video
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, TEXT
from pbrl_tui.tui.widgets.chart import Line
from pbrl_tui.tui.widgets.panels import meter

SIGNS = {1: ("good", GOOD), -1: ("bad", BAD)}
_ARROWS = {"forward": "↑", "up": "↑", "down": "↓", "left": "←", "right": "→", "coast": "·", "noop": "·"}
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class AgentView(Video):
    """The agent's view. Its tags are scenes, and it knows when each step first reached the person."""

    def __init__(self, drawn: Callable[[Scene], None]) -> None:
        super().__init__()
        self._drawn = drawn
        self.appeared: dict[int, float] = {}

    def draw(self) -> tuple[str, Any]:
        codes, scene = super().draw()
        if scene:
            self._drawn(scene)
        return codes, scene

    def arrived(self, tag: Any, time: float) -> None:
        super().arrived(tag, time)
        if tag:
            self.appeared.setdefault(tag.step, time)
            self.appeared.pop(tag.step - STRIP, None)


class TextPanel(Widget):
    """Text that is drawn to fit, and sent again only when it changes."""

    def __init__(self, title: str, *, id: str) -> None:
        super().__init__(id=id, classes="panel")
        self.border_title = title
        self._draw: Callable[[int, int], Text] = lambda width, height: Text()

    def show(self, draw: Callable[[int, int], Text]) -> None:
        before, self._draw = self.render(), draw
        if self.render() != before:
            self.refresh()

    def render(self) -> Text:
        return self._draw(*self.size)


class Rollback(ModalScreen[int | None]):
    """Picks an earlier policy, as the number of cues to keep."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,b", "dismiss")]

    def __init__(self, cues: Sequence[tuple[int, int]]) -> None:
        super().__init__()
        self._cues = cues

    def compose(self) -> ComposeResult:
        lines = [
            Text.assemble(f"before cue {number:<5}", (f"{SIGNS[sign][0]:5}", SIGNS[sign][1]), f"at step {step:,}")
            for number, (sign, step) in enumerate(self._cues, 1)
        ]
        choices = OptionList(*reversed(lines), classes="dialog")
        choices.border_title, choices.border_subtitle = "Go back to the policy", "enter drops later cues · esc cancel"
        choices.styles.width = 48
        yield choices

    def on_option_list_option_selected(self, choice: OptionList.OptionSelected) -> None:
        self.dismiss(len(self._cues) - 1 - choice.option_index)


def glyph(actions: Sequence[str], action: int) -> str:
    """One character for an action: an arrow if its name suggests one, else a letter."""
    return _ARROWS.get(actions[action], _LETTERS[action % len(_LETTERS)])


def probabilities(scene: Scene, width: int, height: int) -> Text:
    """A bar for each action, or for the likeliest if they do not all fit. The one taken is bright."""
    chances = scene.probabilities or [0.0] * len(scene.actions)
    shown = sorted(np.argsort(np.negative(chances), kind="stable")[:height].tolist())
    names = min(max(map(len, scene.actions)), max(width - 12, 1))
    lines = []
    for action in shown:
        taken = bool(scene.probabilities) and action == scene.recent[-1]
        label = f"{glyph(scene.actions, action)} {scene.actions[action][:names]:{names}} "
        bar = meter(round(100 * chances[action]), 100, max(width - len(label) - 5, 0))
        style = f"bold {TEXT}" if taken else MUTED
        lines.append(Text.assemble((label, style), bar, (f"{chances[action]:5.0%}", style)))
    return Text("\n", no_wrap=True).join(lines)


def strip(scene: Scene, shown: int, width: int, height: int) -> Text:
    """Recent actions, newest on the right, each above its credit. The step `shown` is highlighted."""
    actions, marks = Text(), Text()
    recent = list(zip(scene.recent, scene.credit, strict=True))[-max(width, 1) :]
    for step, (action, credit) in enumerate(recent, scene.step + 1 - len(recent)):
        colour = GOOD if credit > 0 else BAD
        actions.append(glyph(scene.actions, action), f"reverse {ACCENT}" if step == shown else MUTED)
        marks.append(" " if not credit else "·" if abs(credit) < 0.4 else "+" if credit > 0 else "−", f"bold {colour}")
    padding = Text(" " * (width - len(recent)))
    return Text("\n", no_wrap=True).join([padding + actions, padding + marks])


def cumulative_cues(cues: Sequence[tuple[int, int]]) -> list[Line]:
    """How many good and bad cues had been given by each step."""
    signs, steps = np.array(sorted([(0, 0), *cues], key=lambda cue: cue[1])).T
    xs = steps.repeat(2)[1:].tolist()  # each count holds until the next cue
    return [Line(xs, np.cumsum(signs == s).repeat(2)[:-1].tolist(), "", colour) for s, (_, colour) in SIGNS.items()]
