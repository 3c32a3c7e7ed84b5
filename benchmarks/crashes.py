"""Kills the screen or the engine with SIGKILL at random moments, and checks after each that nothing was lost.

python benchmarks/crashes.py [--kills N] [--seed N]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pbrl_tui.engine.create import create
from pbrl_tui.settings import Coach, Environment, Teach

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from crashes import crash, engines, kill_engine, learnt, stored

LONGEST = 10  # seconds from opening the run to the kill


def torment(folder, kills, rng):
    victims = rng.choice(["screen", "engine"], kills).tolist()
    acknowledged, saved, resumed, inherited = 0, (0, 0, 0), 0, None
    try:
        for victim in victims:
            if not engines(folder):
                inherited = saved
            acknowledged = max(acknowledged, crash(folder, victim, rng.uniform(0, LONGEST), rng))
            now = learnt(folder)
            assert all(np.greater_equal(now, saved)), f"The checkpoint went back from {saved} to {now}."
            assert now[2] == now[0], f"The replay buffer holds {now[2]} of {now[0]} steps."
            if inherited and inherited[0] and now > inherited:
                resumed, inherited = resumed + 1, None
            saved = now
    finally:
        kill_engine(folder)
        time.sleep(0.5)
    counts = (victims.count("screen"), victims.count("engine"), acknowledged, len(stored(folder)))
    return (*counts, resumed, *saved)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=("teach", "coach"))
    options = parser.parse_args()
    runs = {
        "teach": (Teach(labels=1000, steps=200_000, seed=options.seed), "Pendulum-v1"),
        "coach": (Coach(cues=1000, seed=options.seed), "CartPole-v1"),
    }
    print("| Run | Screens killed | Engines killed | Acknowledged | Stored | Resumed | Steps | Updates | In buffer |")
    print("|---|" + "--:|" * 8)
    for kind, (settings, env) in runs.items():
        if options.only in (None, kind):
            with tempfile.TemporaryDirectory() as root:
                folder = create(settings, Environment(id=env), Path(root, kind)).folder
                row = torment(folder, options.kills, np.random.default_rng(options.seed))
            cells = [f"{each:,}" if kind == "teach" or column < 4 else "" for column, each in enumerate(row)]
            print(f"| {kind} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
