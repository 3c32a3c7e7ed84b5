"""What tmux or GNU screen does to the picture and its timing, for the screens and for `doctor`."""

import os
import subprocess
from typing import NamedTuple

MARKS = 8
"""Columns that number the frames. Fewer frames than this are ever unanswered."""
_ROWS = 12  # panes are told apart by the row that they ask about
_FIRST_KEY = 900  # tmux has 1000 user keys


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
    if pane := Pane.current():
        return pane.obstacles()
    return [_OUTER] if os.environ.get("TERM", "").startswith(_TERMS) else []


class Pane:
    """Gets a question past tmux to the real terminal, and its answer back.

    tmux takes the answer for typing: it would go to whichever pane is active, and use up the prefix key. So while the
    interface runs, each possible answer is a tmux user key bound to this pane.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        slot = int(name.lstrip("%")) % _ROWS
        self.row = 2 + slot
        self._answers = {_FIRST_KEY + slot * MARKS + mark: f"\x1b[{self.row};{mark + 1}R" for mark in range(MARKS)}

    @classmethod
    def current(cls) -> "Pane | None":
        return cls(os.environ["TMUX_PANE"]) if {"TMUX", "TMUX_PANE"} <= os.environ.keys() else None

    def passthrough(self, codes: str) -> str:
        """Wrap `codes` for the terminal outside. Resetting the scroll region makes tmux send what it has gathered."""
        return "\x1b[r\x1bPtmux;" + codes.replace("\x1b", "\x1b\x1b") + "\x1b\\"

    def obstacles(self) -> list[Obstacle]:
        # A tmux that cannot be reached says nothing. Before 3.3 it gives an empty line, and always passes through.
        passthrough = _tmux([["display-message", "-p", "-t", self._name, "#{allow-passthrough}"]])
        clients = _tmux([["list-clients", "-t", self._name, "-F", "#{client_utf8}#{client_termname}"]]).splitlines()
        present = {
            _NO_UTF8: any(client[0] != "1" for client in clients),
            _OUTER: not passthrough or any(client[1:].startswith(_TERMS) for client in clients),
            _NO_PASSTHROUGH: passthrough.strip() in ("0", "off"),
        }
        return [obstacle for obstacle, found in present.items() if found]

    def claim_answers(self) -> None:
        commands = []
        for key, answer in self._answers.items():
            deliver = f"send-keys -t {self._name} -H {answer.encode().hex(' ')}"
            deliver = f"if-shell -F -t {self._name} '#{{==:#{{pane_in_mode}},0}}' '{deliver}'"
            commands += [
                ["set-option", "-s", f"user-keys[{key}]", answer],
                ["bind-key", "-T", "root", f"User{key}", deliver],
                ["bind-key", "-T", "prefix", f"User{key}", f"{deliver} ; switch-client -T prefix"],
            ]
        _tmux(commands)

    def release_answers(self) -> None:
        commands = []
        for key in self._answers:
            commands += [["set-option", "-su", f"user-keys[{key}]"]]
            commands += [["unbind-key", "-T", table, f"User{key}"] for table in ("root", "prefix")]
        _tmux(commands)


def _tmux(commands: list[list[str]]) -> str:
    words = [word for command in commands for word in (*command, ";")]
    # Through env, a container that inherits TMUX but has no tmux is one more failure to ignore.
    done = subprocess.run(["env", "tmux", *words], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return done.stdout.decode(errors="replace")
