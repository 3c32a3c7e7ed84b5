"""Gets a question past tmux to the real terminal, and its answer back.

tmux takes the answer for typing: it would go to whichever pane is active, and use up the prefix key. So while the
interface runs, each possible answer is a tmux user key bound to this pane.
"""

import os
import subprocess

from pbrl_tui.tui.video.link import MARKS

_ROWS = 12  # panes are told apart by the row that they ask about
_FIRST_KEY = 900  # tmux has 1000 user keys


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


def _tmux(commands: list[list[str]]) -> None:
    words = [word for command in commands for word in (*command, ";")]
    # Through env, a container that inherits TMUX but has no tmux is one more failure to ignore.
    subprocess.run(["env", "tmux", *words], stdin=subprocess.DEVNULL, capture_output=True, check=False)
