"""What tmux or GNU screen does to the picture and its timing, for the screens and for `doctor`."""

import os
from typing import NamedTuple

from pbrl_tui.tui.terminal.tmux import Pane


class Obstacle(NamedTuple):
    """The problem and its fix share one line of 80 columns, in ASCII."""

    topic: str
    problem: str
    fix: str
    hides_terminal: bool = True
    """Whether it keeps the terminal from confirming frames."""


_SCREEN = Obstacle("screen", "Timing is a guess in GNU screen", "use tmux, or neither")
_OUTER = Obstacle("tmux", "Timing is a guess behind an outer tmux or screen", "run ssh outside it")
_NO_PASSTHROUGH = Obstacle("tmux", "Timing is a guess: passthrough is off", "tmux set -g allow-passthrough on")
_NO_UTF8 = Obstacle("tmux", "tmux is not using UTF-8, so pictures are lost", "detach; tmux -u attach", False)
_TERMS = ("tmux", "screen")  # how the multiplexers' values of TERM begin; SSH passes TERM on, but not TMUX or STY


def obstacles() -> list[Obstacle]:
    """Those between this process and the person's terminal, the worst first."""
    if "STY" in os.environ:
        return [_SCREEN]
    if not (pane := Pane.current()):
        return [_OUTER] if os.environ.get("TERM", "").startswith(_TERMS) else []
    clients, passthrough = pane.clients(), pane.allows_passthrough()
    present = {
        _NO_UTF8: not all(client.utf8 for client in clients),
        _OUTER: passthrough is None or any(client.term.startswith(_TERMS) for client in clients),
        _NO_PASSTHROUGH: passthrough is False,
    }
    return [obstacle for obstacle, found in present.items() if found]
