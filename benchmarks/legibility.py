"""Stills of the real pair screen, for a reader who has not seen the answers to say which clip is better.

python benchmarks/legibility.py TASK... --out FOLDER --answers FILE.json [--agents FOLDER] [--size 80x24] [--pairs 10]

Each task's episodes come from one competent policy, whose actions are replaced by random ones for a share of the time.
Pairs are drawn at random among those whose true returns differ by at least 40% of the range of all the returns, and
no episode is used twice. Each picture holds four stills, at equal steps through the clips, in reading order.
DMControl and Meta-World cannot be installed together, so run their tasks apart; the answers file is added to.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from pbrl_tui import load_policy
from pbrl_tui.data.feedback import Clip
from pbrl_tui.engine.create import create
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment, Teach
from pbrl_tui.store.meta import Status

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from screenshot import draw
from terminal import PBRL, Terminal

GAP, EPISODES_A_PAIR, STILLS = 0.4, 4, 4
NOISE = (0, 0, 0.3, 0.7, 1)
"""The chance that an action is random. It is drawn every ten steps, and a random action is held that long."""


def trained(steps):
    def policy(environment, folder):
        if not folder.exists():
            settings = ["--steps", str(steps), "--set", f"horizon={environment.horizon}", "--set", "evaluation=3"]
            subprocess.run([PBRL, "train", environment.id, *settings, "--out", folder], check=True)
        agent = load_policy(folder)
        return lambda seen: agent.predict(seen)[0]

    return policy


def door(*_):
    from metaworld.policies import SawyerDoorOpenV3Policy

    return lambda seen: SawyerDoorOpenV3Policy().get_action(seen.copy()).clip(-1, 1)


def fetch(*_):
    return lambda seen: np.r_[10 * (seen["desired_goal"] - seen["achieved_goal"]), 0].clip(-1, 1).astype(np.float32)


def maze(*_):
    """Round the U's wall if that lies between the ball and its goal."""

    def act(seen):
        (x, y), (goal_x, goal_y) = seen["achieved_goal"], seen["desired_goal"]
        aim = (goal_x, goal_y) if abs(y - goal_y) < 0.4 else (1, goal_y if x > 0.7 else y)
        return (10 * (aim - seen["achieved_goal"]) - seen["observation"][2:]).clip(-1, 1).astype(np.float32)

    return act


def careful(*_):
    """Slow down for a car close ahead in this lane, and otherwise speed up."""
    return lambda seen: 4 if any(car[0] and 0 < car[1] < 0.3 and abs(car[2]) < 0.15 for car in seen[1:]) else 3


TASKS = {
    "Hopper": (
        "Hopper-v5",
        250,
        trained(60_000),
        "Hop to the right as fast and for as long as possible, without falling.",
    ),
    "walker-walk": ("dmc:walker-walk", 250, trained(80_000), "Keep the torso high and upright, and walk to the right."),
    "quadruped-walk": ("dmc:quadruped-walk", 250, trained(80_000), "Stay the right way up, on the feet, and walk."),
    "door-open": ("metaworld:door-open", 150, door, "Pull the door open, so that its handle comes to the goal."),
    "FetchReach": ("FetchReach-v4", 50, fetch, "Bring the gripper's tip to the goal quickly, and keep it there."),
    "PointMaze": ("PointMaze_UMaze-v3", 200, maze, "Roll the ball to the goal quickly, and keep it there."),
    "highway-env": (
        "highway_env:highway-fast-v0",
        30,
        careful,
        "Drive fast for as long as possible, without crashing.",
    ),
}


def play(recorder, policy, noise, seed):
    rng, held = np.random.default_rng(seed), [None]

    def act(seen):
        if len(recorder.rows) % 10 == 0:
            held[0] = recorder.task.random_action(rng) if rng.random() < noise else None
        return policy(seen) if held[0] is None else held[0]

    return recorder.play(act, seed)


def clear_pairs(returns, count, rng):
    """Pairs of places in `returns`, with their sides in random order."""
    pairs, used = [], set()
    for pair in rng.permutation(list(combinations(range(len(returns)), 2))):
        if used.isdisjoint(pair) and np.ptp(returns[pair]) >= GAP * np.ptp(returns):
            pairs.append(rng.permutation(pair).tolist())
            used.update(pair)
    return pairs[:count]


def stills(terminal, steps):
    """Pause, and scrub to each moment as a person would."""

    def step():
        with terminal.lock:
            shown = re.findall(rf"(\d+)/{steps}\b", terminal.text)
            return max(map(int, shown)) if shown else steps if "ended at" in terminal.text else None

    terminal.wait(lambda: re.search(rf"\d+/{steps}\b", terminal.text))
    terminal.press(",")
    terminal.wait("paused")
    for wanted in (round(steps * (i + 1) / STILLS) for i in range(STILLS)):
        while (now := step()) != wanted:
            if now is not None:
                terminal.press(("." if wanted > now else ",") * min(abs(wanted - now), 24))
            time.sleep(0.3)
        time.sleep(0.3)
        with terminal.lock:
            yield draw(terminal.screen)


def examine(name, options, folder):
    env, horizon, make_policy, aim = TASKS[name]
    run = create(Teach(rater="reader"), Environment(id=env, horizon=horizon), folder)
    policy, rng = (
        make_policy(run.environment, options.agents / name),
        np.random.default_rng([options.seed, *name.encode()]),
    )
    episodes, pairs, answers = [], [], {}
    with closing(EpisodeRecorder(Task(run.environment), film=not run.meta.profile.replayable)) as recorder:
        while len(pairs) < options.pairs:
            batch = range(len(episodes), len(episodes) + EPISODES_A_PAIR * options.pairs)
            episodes += [play(recorder, policy, NOISE[i % len(NOISE)], 1000 * options.seed + i) for i in batch]
            returns = np.array([episode.own_return for episode in episodes])
            pairs = clear_pairs(returns, options.pairs, rng)
    run.episodes.add(episodes, np.cumsum([len(episode) for episode in episodes]))
    for left, right in pairs:
        run.labels.offer(Clip(left), Clip(right))
    (out := options.out / name).mkdir(parents=True, exist_ok=True)
    (out / "aim.txt").write_text(aim + "\n")
    with run.claim():
        run.set_status(Status("waiting", "Waiting for your labels"))
        with Terminal([PBRL, "open", run.folder], tuple(map(int, options.size.split("x")))) as terminal:
            for number, pair in enumerate(pairs, 1):
                pictures = list(stills(terminal, max(len(episodes[side]) for side in pair)))
                width, height = np.add(pictures[0].size, 16)
                sheet = Image.new("RGB", (2 * width - 16, 2 * height - 16), "white")
                for i, picture in enumerate(pictures):
                    sheet.paste(picture, (i % 2 * width, i // 2 * height))
                sheet.save(out / f"{number:02}.png")
                better = ("left", "right")[returns[pair].argmax()]
                answers[f"{number:02}"] = {"better": better, "returns": returns[pair].round(1).tolist()}
                terminal.press("n")
                terminal.wait(lambda: "paused" not in terminal.text or not run.labels.waiting())
    print(f"{name}: {len(pairs)} pairs; returns from {returns.min():.1f} to {returns.max():.1f}", flush=True)
    return answers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--answers", type=Path, required=True)
    parser.add_argument("--agents", type=Path, default=Path("runs/legibility"), help="where trained agents are kept")
    parser.add_argument("--size", default="80x24")
    parser.add_argument("--pairs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name in options.tasks:
        with tempfile.TemporaryDirectory() as folder:
            answers = {name: examine(name, options, Path(folder, "run"))}
        earlier = json.loads(options.answers.read_text()) if options.answers.exists() else {}
        options.answers.write_text(json.dumps(earlier | answers, indent=1))


if __name__ == "__main__":
    main()
