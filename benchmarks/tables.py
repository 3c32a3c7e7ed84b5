"""Times the table commands and `RuleReward`, on small and large made-up data.

usage: python benchmarks/tables.py [--seed N] [--repeats N] [--small]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np

from pbrl_dsl import Rules
from pbrl_tui import RuleReward

PBRL = str(Path(sys.executable).with_name("pbrl"))
FEATURES, HORIZON = 10, 200


def make_tables(folder: Path, steps: int, labels: int, rng: np.random.Generator) -> None:
    """Random walks written with 17 digits, and a simulated teacher that errs on a tenth of the pairs."""
    episodes = steps // HORIZON
    x = rng.normal(size=(episodes, HORIZON, FEATURES)).cumsum(axis=1) / 10
    returns = ((x[..., 0] > 0.3) - np.abs(x[..., 1])).sum(axis=1)
    table = np.c_[np.arange(episodes).repeat(HORIZON), x.reshape(-1, FEATURES)]
    header = ",".join(["episode", *(f"x{i}" for i in range(FEATURES))])
    np.savetxt(folder / "e.csv", table, "%.17g", ",", header=header, comments="")
    left = rng.integers(episodes, size=labels)
    right = (left + rng.integers(1, episodes, size=labels)) % episodes
    preference = (returns[left] > returns[right]) ^ (rng.random(labels) < 0.1)
    np.savetxt(folder / "l.csv", np.c_[left, right, preference], "%d", ",", header="left,right,preference", comments="")
    teach = "teach --from e.csv --teacher oracle --labels 1 --set truth=t.pbrl --out run"
    (folder / "t.pbrl").write_text("reward t {\n  otherwise -> x0\n}\n")
    measure(teach, folder)


def measure(command: str, folder: Path) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one command, start-up included."""
    process = subprocess.Popen(
        [PBRL, *command.split()], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pbrl {command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def wrapper_cost(name: str, feature: str, count: int) -> float:
    """The microseconds that `RuleReward` adds to a step when all `count` rules have to be tried."""
    lines = [f"when {feature} > {1000 - i} and next.{feature} < 0 -> {i}" for i in range(count - 1)]
    rules = Rules.parse("\n".join(["reward r {", *lines, f"otherwise -> {feature}", "}"]))
    seconds = []
    for env in (gymnasium.make(name), RuleReward(gymnasium.make(name), rules)):
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(10_000)]
        started = time.process_time()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        seconds.append(time.process_time() - started)
    return (seconds[1] - seconds[0]) / len(actions) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="leave out the million steps")
    args = parser.parse_args()

    print("| Command | Steps | Labels | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|")
    for steps, labels in [(20_000, 100), (1_000_000, 10_000)][: 1 if args.small else 2]:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts from its parent's.
            if not os.fork():
                make_tables(Path(folder), steps, labels, np.random.default_rng(args.seed))
                os._exit(0)
            os.wait()
            for command in (
                "fit e.csv l.csv --out r.pbrl",
                "score r.pbrl e.csv",
                "score r.pbrl e.csv --per-step",
                "export run --episodes out.csv",
            ):
                seconds, peak = np.median([measure(command, Path(folder)) for _ in range(args.repeats)], axis=0)
                print(f"| `{command}` | {steps:,} | {labels:,} | {seconds:.2f} | {peak:.0f} |", flush=True)

    print("\n| Environment | Rules | µs added to a step |\n|---|--:|--:|")
    for name, feature in (("Pendulum-v1", "theta_dot"), ("CartPole-v1", "x")):
        for count in (12, 100):
            cost = statistics.median(wrapper_cost(name, feature, count) for _ in range(args.repeats))
            print(f"| {name} | {count} | {cost:.0f} |")


if __name__ == "__main__":
    main()
