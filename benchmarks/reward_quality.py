"""How well each learner recovers known rewards from a simulated teacher's labels on random pairs.

usage: python benchmarks/reward_quality.py [ablation]

Each cell is the share of held-out pairs of episodes that are misranked, then 1 less the correlation between the learnt
and the true step reward: means over the seeds.
"""

import sys
from contextlib import ExitStack
from itertools import combinations, product
from unittest.mock import patch

import numpy as np

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.learners import fit
from pbrl_tui.settings import Learning

SEEDS = range(100, 105)
LENGTH = 100
FEATURES = ("x", "y", "vx", "vy", "ax", "ay", "u", "v", "w")
# Where the pilots aim, and the true reward. u, v and w drift whatever a pilot does.
TASKS = {
    "boxes": ((0.6, 0.5), lambda x, y, **_: 1.0 * ((x > 0.337) & (y > 0.213) & (y < 0.871)) - (x < -0.423)),
    "costs": ((0, 0), lambda x, y, ax, u, **_: 0.3 * u - x**2 - (y**2 + ax**2) / 2),
    "bump": ((0.5, -0.4), lambda x, y, **_: np.exp(-((x - 0.5) ** 2 + (y + 0.4) ** 2) / 0.3)),
    "edges": ((0.8, 0), lambda x, vy, **_: 0.4 * x + (x > 0.613) - 2 * (np.abs(vy) > 0.77)),
    "gate": ((0.3, 0.3), lambda x, y, u, **_: np.where(u > 0.31, x, -0.3 * np.abs(y))),
}
# What to leave out of `smooth`, and the constants that do so.
ABLATIONS = {
    "Nothing": {},
    "The search for edges": {"learner.SHARP_LABELS": np.inf},
    "Waiting for 90 labels before it": {"learner.SHARP_LABELS": 0},
    "Interactions": {"features.SLACK": -np.inf},
    "The price of a number": {"learner.PRICE": 1e-5, "learner.UNCERTAIN_PRICE": 0},
    "The price of a knot": {"projection.KNOT": 0},
    "The test of `z`": {"projection.Projection._z": 0},
    "The order of episodes": {"projection.ORDER": 0},
}


def pilots(rng: np.random.Generator, aim: tuple[float, float], episodes: int) -> Steps:
    """Point masses that steer for `aim`, some well and some badly."""
    clumsy, shaky = rng.uniform(0, 1, episodes), rng.uniform(0.2, 1, episodes)
    place, speed = rng.uniform(-1.2, 1.2, (2, episodes)), np.zeros((2, episodes))
    drift, target = rng.normal(size=(3, episodes)), np.c_[[*aim]] + clumsy * rng.normal(size=(2, episodes))
    rows = []
    for _ in range(LENGTH):
        target += 0.05 * clumsy * rng.normal(size=target.shape)
        push = np.clip(1.5 * (target - place - speed) + shaky * rng.normal(size=place.shape), -1, 1)
        rows.append(np.vstack([place, speed, push, drift]))
        speed = 0.95 * speed + 0.15 * push
        place, drift = place + 0.1 * speed, 0.98 * drift + 0.2 * rng.normal(size=drift.shape)
    columns = dict(zip(FEATURES, np.stack(rows, axis=2).reshape(len(FEATURES), -1), strict=True))
    offsets, absorbing_steps = np.arange(episodes + 1) * LENGTH, np.zeros(episodes, np.int64)
    return Steps({**columns, "ended": np.zeros(episodes * LENGTH)}, FEATURES, offsets, absorbing_steps)


def errors(task: str, learner: str, count: int, mistakes: float, seed: int) -> tuple[float, float, int]:
    rng, (aim, reward) = np.random.default_rng(seed), TASKS[task]
    known, held_out = pilots(rng, aim, 80), pilots(rng, aim, 80)
    pairs = np.array(list(combinations(range(80), 2)))
    asked = rng.permutation(pairs)[:count]
    sides = np.sign(np.subtract(*known.totals(reward(**known.columns))[asked.T]))
    sides[rng.random(count) < mistakes] *= -1
    labels = [Label(Clip(a), Clip(b), (1 + side) / 2) for (a, b), side in zip(asked.tolist(), sides, strict=True)]
    rules = fit(known, labels, Learning(learner=learner)).rules
    learnt, true = rules.rewards(held_out.columns), reward(**held_out.columns)
    said, wanted = (np.sign(np.subtract(*held_out.totals(each)[pairs.T]).round(9)) for each in (learnt, true))
    step_error = 1 - np.corrcoef(learnt, true)[0, 1] if np.ptp(learnt) else 1
    return (1 - (said * wanted)[wanted != 0].mean()) / 2, step_error, len(rules.terms)


def ablation() -> None:
    """Means over every task and seed, with 10% of labels wrong. The third figure counts terms, constants included."""
    print("| Left out | 50 labels | 600 labels |\n|---|---|---|")
    for name, constants in ABLATIONS.items():
        with ExitStack() as stack:
            for constant, value in constants.items():
                stack.enter_context(patch(f"pbrl_tui.reward.smooth.{constant}", value))
            means = [np.mean([errors(t, "smooth", n, 0.1, s) for t, s in product(TASKS, SEEDS)], 0) for n in (50, 600)]
        print(f"| {name} |", " | ".join(f"{a:.3f}, {b:.3f}, {c:.1f}" for a, b, c in means), "|", flush=True)


def main() -> None:
    columns = list(product((50, 600), ("smooth", "paper")))
    print("| Reward | Wrong labels |", " | ".join(f"{learner}, {count}" for count, learner in columns), "|")
    print("|---" * 6 + "|")
    for task, mistakes in product(TASKS, (0, 0.1)):
        means = [np.mean([errors(task, name, n, mistakes, seed) for seed in SEEDS], axis=0) for n, name in columns]
        print(f"| {task} | {mistakes:.0%} |", " | ".join(f"{a:.2f}, {b:.2f}" for a, b, _ in means), "|", flush=True)


if __name__ == "__main__":
    ablation() if sys.argv[1:] == ["ablation"] else main()
