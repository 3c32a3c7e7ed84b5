"""A program that loops numbered frames in the real app, and logs when it showed each and what each key was credited to.

python projection.py CLIP.npz LOG. The clip has `frames` (panes, count, height, width, 3), `fps`, `sampled`, and
`captions`: JSON, for each pane and frame.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np

NUMBER = re.compile(r"#(\d+)")


def save_clip(path, frames, fps=25, *, sampled=False, captions=None):
    captions = captions or [[[]] * len(pane) for pane in frames]
    np.savez(path, frames=frames, fps=fps, sampled=sampled, captions=json.dumps(captions))
    return [sys.executable, __file__, path, path.with_suffix(".log")]


def read_log(command, kind):
    lines = Path(command[-1]).read_text().splitlines()
    return [values for name, *values in map(json.loads, lines) if name == kind]


def number_on(terminal):
    """The number of the frame on screen, which is the last thing in it to be drawn."""
    with terminal.lock:
        screen = terminal.screen
        rows = (screen.buffer[y] for y in range(screen.lines - 5, screen.lines))
        found = NUMBER.search("".join(row[x].data for row in rows for x in range(screen.columns)))
    return found and int(found[1])


def main(clip, log):
    from textual.containers import Container, Horizontal

    from pbrl_tui.tui.app import PbrlApp
    from pbrl_tui.tui.screens.base import BasePage
    from pbrl_tui.tui.terminal.video import Video
    from pbrl_tui.tui.theme import TEXT
    from pbrl_tui.tui.widgets.bars import Bar, KeyBar, TitleBar

    frames, captions, sampled = clip["frames"], json.loads(str(clip["captions"])), bool(clip["sampled"])

    class Numbered(BasePage):
        BINDINGS = (("k", "credit"), ("space", "pause"), ("t", "toast"))
        number, paused = 0, False

        def compose(self):
            self.videos = [Video() for _ in frames]
            yield TitleBar()
            yield Horizontal(*(Container(video, classes="panel") for video in self.videos))
            yield Bar()
            yield KeyBar()

        def on_mount(self):
            self.query(".panel").set_styles(padding=0)
            self.set_interval(1 / float(clip["fps"]), self.advance)

        def advance(self):
            if not self.paused:
                self.number += 1
                at = self.number % frames.shape[1]
                for pane, video in enumerate(self.videos):
                    *lines, last = captions[pane][at] or [[]]
                    last = [(f"#{self.number:<5}", TEXT), *last] if video is self.videos[-1] else last
                    video.show(frames[pane, at], self.number, [*lines, last], sampled=sampled)
                print(json.dumps(["shown", self.number, time.monotonic()]), file=log, flush=True)

        def action_credit(self):
            print(json.dumps(["key", self.videos[-1].seen(), self.app.link.verified]), file=log, flush=True)

        def action_toast(self):
            self.notify("a toast", timeout=60)

        def action_pause(self):
            self.paused = not self.paused
            print(json.dumps(["paused", self.number]), file=log, flush=True)

    PbrlApp(Numbered).attend()


if __name__ == "__main__":
    with Path(sys.argv[2]).open("w") as log:
        main(np.load(sys.argv[1]), log)
