"""What a pair of MuJoCo clips costs at 80x24 in 256 colours: to draw, to send, and on a link of 256 kbit/s.

python benchmarks/robot_video.py [ENV...] [--seed N] [--seconds S]

Both robots act at random, each action being held for five steps. With --seconds 0 the link is not tried.
"""

import argparse
import asyncio
import time
from contextlib import closing

import numpy as np
from video import COLUMNS, GAUGES, ROWS, ours, over_link

from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.envs.view import look
from pbrl_tui.settings import Environment
from pbrl_tui.tui.render import RenderRequest, camera

FRAMES, FPS = 150, 25
PANE = RenderRequest(0, 0, 0, 1, ROWS - GAUGES - 1, COLUMNS, other=False)


def pane(task, seed):
    """A pane's frames, as many steps apart as they are when they play, and the CPU seconds that each took to draw."""
    rng, pictures, seconds = np.random.default_rng(seed), [], 0.0
    with closing(EpisodeRecorder(task, render=True)) as recorder:
        look(recorder, camera.view(PANE))
        recorder.reset(seed)
        while len(pictures) < FRAMES:
            started = time.thread_time()
            pictures += camera.scene([recorder.frame()], PANE)
            seconds += time.thread_time() - started
            for _ in range(max(round(task.fps / FPS), 1)):
                if len(recorder.rows) % 5 == 0:
                    action = task.random_action(rng)
                if recorder.step(action):
                    recorder.reset(int(rng.integers(2**31)))
    return pictures, seconds / FRAMES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", nargs="*", default=["Hopper-v5", "Ant-v5"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    print("| Task | CPU ms to draw a frame | Bytes for both panes, mean | 95% | fps | Lag ms, median | 95% |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in options.environments:
        task = Task(Environment(id=name))
        pictures, seconds = zip(*(pane(task, 2 * options.seed + side) for side in range(2)), strict=True)
        film = {"frames": np.array(pictures), "sampled": True, "captions": [[[[]] * (GAUGES + 1)] * FRAMES] * 2}
        sent, _ = asyncio.run(ours(**film))
        row = f"| {name} | {1000 * np.mean(seconds):.2f} | {sent.mean():,.0f} | {np.percentile(sent, 95):,.0f} |"
        if options.seconds:
            fps, lags, *_ = over_link(film, 256_000, 0.08, options.seconds, np.random.default_rng(options.seed))
            row += f" {fps:.1f} | {1000 * np.median(lags):.0f} | {1000 * np.percentile(lags, 95):.0f} |"
        print(row, flush=True)


if __name__ == "__main__":
    main()
