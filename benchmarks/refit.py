"""CPU time and peak memory of one refit, and of choosing pairs, on made-up data of growing size.

usage: python benchmarks/refit.py [smooth|paper]
"""

import sys
import time
import tracemalloc

import numpy as np

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.queries import choose
from pbrl_tui.settings import Learning

# Episodes, steps in each, features, labels, and the steps in a clip (None for whole episodes).
SIZES = [
    (60, 200, 4, 30, None),
    (200, 200, 10, 600, None),
    (200, 2000, 10, 600, None),
    (2000, 200, 10, 6000, None),
    (200, 200, 100, 600, None),
    (5000, 200, 10, 10_000, None),
    (1000, 1000, 10, 10_000, 100),
    (100, 100, 2000, 100, None),
]
SEEDS = range(3)


def made_up(seed: int, episodes: int, length: int, features: int, count: int, clip: int | None):
    """Random walks, judged with 10% mistakes by a reward that has a slope, a fold and a sharp corner."""
    rng = np.random.default_rng(seed)
    walks = rng.normal(size=(features, episodes, length + 1)).cumsum(axis=2) / length**0.5
    walks += rng.normal(size=(features, episodes, 1))
    a, b, c, d = walks[:4, :, :-1]
    running = np.pad(a - np.abs(b) + 3 * ((c > 0.3) & (d > -0.4)), ((0, 0), (1, 0))).cumsum(axis=1)
    columns = {f"f{index}": walk[:, :-1].ravel() for index, walk in enumerate(walks)}
    after = {f"next.f{index}": walk[:, 1:].ravel() for index, walk in enumerate(walks)}
    offsets, absorbing_steps = np.arange(episodes + 1) * length, np.zeros(episodes, np.int64)
    steps = Steps({**columns, **after, "ended": np.zeros(episodes * length)}, tuple(columns), offsets, absorbing_steps)
    shown = clip or length
    episode, start = rng.integers(episodes, size=(2, count)), rng.integers(length - shown + 1, size=(2, count))
    left, right = running[episode, start + shown] - running[episode, start]
    preferences = (left > right) ^ (rng.random(count) < 0.1)
    clips = [
        [Clip(int(e), int(s), clip) for e, s in zip(*side, strict=True)] for side in zip(episode, start, strict=True)
    ]
    return steps, [Label(*pair, float(p)) for *pair, p in zip(*clips, preferences, strict=True)]


def main() -> None:
    settings = Learning(learner=sys.argv[1] if sys.argv[1:] else "smooth")
    how = "optimistic" if settings.learner == "paper" else "informative"
    fit(*made_up(0, *SIZES[0]), settings).text()  # loads what the learner imports lazily
    print("| Episodes × steps | Features | Labels | Refit, s | Slowest, s | Memory, MB | Choosing 10 pairs, s |")
    print("|---|---|---|---|---|---|---|")
    for size in SIZES:
        episodes, length, features, count, clip = size
        refits, choices = [], []
        for seed in SEEDS:
            steps, labels = made_up(seed, *size)
            start = time.process_time()
            fitted = fit(steps, labels, settings)
            fitted.text()
            refits.append(time.process_time() - start)
            candidates = [Clip(episode, 0, clip) for episode in range(min(episodes, 300))]
            start = time.process_time()
            choose(how, fitted, steps, candidates, [label[:2] for label in labels], 10, np.random.default_rng(seed))
            choices.append(time.process_time() - start)
        tracemalloc.start()
        fit(steps, labels, settings)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = f"{np.median(refits):.2f} | {max(refits):.2f} | {peak / 1e6:,.0f} | {np.median(choices):.3f}"
        print(f"| {episodes:,} × {length:,} | {features} | {count:,}{' on clips' * bool(clip)} | {times} |", flush=True)


if __name__ == "__main__":
    main()
