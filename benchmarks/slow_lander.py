"""Teaches a lander that already lands to come down slowly, from its policy and from nothing.

The starting policy is the heuristic that ships with Gymnasium. The simulated teacher judges by LunarLander's reward,
less a charge for sinking faster than a limit. An episode succeeds if it ends at rest, having kept to that limit near
the ground.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import gymnasium
from gymnasium.envs.box2d.lunar_lander import heuristic

import pbrl_tui

LIMIT, LOW, CHARGE = 0.35, 0.7, 20.0
HERE = Path(__file__).resolve()


class Slowly(gymnasium.Wrapper):
    def reset(self, **options):
        self.fastest = 0.0
        return self.env.reset(**options)

    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        sinking = -float(observation[3])
        self.fastest = max(self.fastest, sinking * (observation[1] < LOW))
        info = {"is_success": terminated and reward == 100 and self.fastest < LIMIT + 0.15}
        return observation, reward - CHARGE * max(sinking - LIMIT, 0), terminated, truncated, info


def make_env(render_mode=None):
    return Slowly(gymnasium.make("LunarLander-v3", render_mode=render_mode))


def pilot(observation):
    return heuristic(SimpleNamespace(unwrapped=SimpleNamespace(continuous=False)), observation)


def taught(labels: int, steps: int, seed: int, start: bool) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        words = f"teach {HERE}:make_env --teacher oracle --labels {labels} --steps {steps} --seed {seed} --json"
        words += f" --out {folder}/run" + f" --start {HERE}:pilot" * start
        done = subprocess.run([sys.executable, "-m", "pbrl_tui", *words.split()], capture_output=True, check=True)
    return json.loads(done.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[300, 301, 302])
    seeds = parser.parse_args().seeds
    untaught = pbrl_tui.evaluate(f"{HERE}:make_env", f"{HERE}:pilot")
    print(f"| The heuristic, untaught | | | {untaught['return']:.0f} | {untaught['success']:.0%} |", flush=True)
    for start, labels, steps in ((True, 100, 70_000), (False, 300, 210_000)):
        runs = [taught(labels, steps, seed, start) for seed in seeds]
        scores = ", ".join(f"{run['return']:.0f}" for run in runs), ", ".join(f"{run['success']:.0%}" for run in runs)
        print(
            "|",
            " | ".join(["The heuristic" if start else "Nothing", str(labels), f"{steps:,}", *scores]),
            "|",
            flush=True,
        )
