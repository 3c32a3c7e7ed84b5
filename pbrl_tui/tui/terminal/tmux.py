"""Gets a question past tmux to the real terminal, and its answer back.

tmux takes the answer for typing: it would go to whichever pane is active, and use up the prefix key. So while the
interface runs, each possible answer is a tmux user key bound to this pane.
"""

import os
import subprocess
from typing import NamedTuple

MARKS = 8
"""Columns that number the frames. Fewer frames than this are ever unanswered."""
_ROWS = 12  # panes are told apart by the row that they ask about
_FIRST_KEY = 900  # tmux has 1000 user keys


class Client(NamedTuple):
    term: str
    utf8: bool


class Pane:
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

    def allows_passthrough(self) -> bool | None:
        """None if this tmux cannot be reached. Before 3.3 it has no such option, and always passes through."""
        answer = _tmux([["display-message", "-p", "-t", self._name, "#{allow-passthrough}"]])
        return answer.strip() not in ("0", "off") if answer else None

    def clients(self) -> list[Client]:
        """The terminals that are attached to this pane's session."""
        lines = _tmux([["list-clients", "-t", self._name, "-F", "#{client_utf8}#{client_termname}"]]).splitlines()
        return [Client(line[1:], line[0] == "1") for line in lines]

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
