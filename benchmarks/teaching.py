"""Online teaching with simulated teachers, judged by each environment's own reward on the same 100 fresh episodes.

    python benchmarks/teaching.py TABLE... [--out FOLDER] [--jobs N] [--peer PYTHON]

Runs are kept under --out, and a run that is already there is not repeated. docs/benchmarks.md shows the tables.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from pbrl_tui import load_policy
from pbrl_tui.engine.evaluate import fresh_seeds, rollouts
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.probe import probe
from pbrl_tui.settings import Environment

PBRL = [sys.executable, "-m", "pbrl_tui"]
UNSCORED = ["--set", "evaluation=0"]
FIRST_SEED = 300
"""The defaults were tuned on seeds below this."""
LABELS = {"FoodLava-v0": 100, "RoboCar-v0": 100, "LunarLander-v3": 300}
SCARCE = {
    "Pendulum-v1": (10, 20_000, 15),
    "FoodLava-v0": (30, 30_000, 15),
    "RoboCar-v0": (15, 20_000, 15),
    "LunarLander-v3": (150, 200_000, 5),
}
"""Labels, steps and seeds for comparing ways to choose pairs."""


def seeds(count: int) -> range:
    return range(FIRST_SEED, FIRST_SEED + count)


def wanted(envs: dict) -> list[str]:
    return [env for env in envs if env in (options.env or envs)]


def runs(line: str, count: int) -> list[dict]:
    """The summary of `pbrl LINE` for each of `count` seeds, with its agent's score."""

    def run(seed: int) -> dict:
        folder = options.out / f"{line.replace('--', '').replace(' ', '_')}_{seed}"
        words = (
            ["open", folder] if folder.exists() else [*line.split(), "--seed", str(seed), "--out", folder, *UNSCORED]
        )
        return json.loads(subprocess.run([*PBRL, *words, "--json"], capture_output=True, check=True).stdout)

    with ThreadPoolExecutor(options.jobs) as pool:
        summaries = list(pool.map(run, seeds(count)))
    return [each | score(each["env"], each["run"]) for each in summaries]


def listed(values, form: str = ".0f") -> str:
    return ", ".join(format(value, form) for value in values)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def score(env: str, folder: str | None) -> dict:
    """Success is ending on the food or the goal, or with the lander at rest, which pays 100."""
    task, profile, *_ = probe(Environment(id=env))
    with closing(Copies(task, profile)) as copies:
        episodes = rollouts(copies, load_policy(folder) if folder else None, fresh_seeds(0, 100))
    return {
        "return": np.mean([episode.own_return for episode in episodes]),
        "length": np.mean([len(episode) for episode in episodes]),
        "success": np.mean([episode.success or episode.rewards[-1] == 100 for episode in episodes]),
    }


def shares(env: str, taught: list[dict]) -> np.ndarray:
    """How far each agent got from a random policy to the median agent trained on the true reward."""
    floor = score(env, None)["return"]
    ceiling = np.median([each["return"] for each in runs(f"train {env}", 5)])
    return (np.array([each["return"] for each in taught]) - floor) / (ceiling - floor)


def pendulum() -> None:
    for teacher, labels in (("oracle", 30), ("mistake", 60)):
        scores = [each["return"] for each in runs(f"teach pendulum --teacher {teacher} --labels {labels}", 10)]
        row(teacher, labels, f"{sum(score > -200 for score in scores)} of 10", listed(scores))


def references() -> None:
    for env in wanted(LABELS):
        row(env, listed(each["return"] for each in runs(f"train {env}", 5)))


def tasks() -> None:
    for env in wanted(LABELS):
        reference, taught = runs(f"train {env}", 5), runs(f"teach {env} --teacher oracle --labels {LABELS[env]}", 5)
        for name, agents in (("true reward", reference), (f"{LABELS[env]} labels", taught)):
            way, steps = shares(env, agents), np.median([each["steps"] for each in agents])
            scores = listed(each["return"] for each in agents)
            row(
                env,
                name,
                f"{np.median(way):.0%}",
                scores,
                listed((each["success"] for each in agents), ".0%"),
                f"{steps:,.0f}",
            )


def choice() -> None:
    for env in wanted(SCARCE):
        labels, steps, count = SCARCE[env]
        for how in ("informative", "optimistic", "random"):
            taught = runs(f"teach {env} --teacher oracle --labels {labels} --steps {steps} --set choice={how}", count)
            scores = sorted(each["return"] for each in taught)
            mean = f"{np.mean(scores):.0f} ± {np.std(scores, ddof=1) / count**0.5:.0f}"
            row(env, labels, how, mean, f"{np.median(scores):.0f}", listed(scores))


def endings() -> None:
    for env in ("CartPole-v1", "Acrobot-v1"):
        row(env, listed(each["length"] for each in runs(f"teach {env} --teacher oracle", 3)))


def fetch() -> None:
    """This needs the extra `robotics`."""
    taught = runs("teach FetchReachDense-v4 --teacher oracle --labels 60", 3)
    row("FetchReachDense", listed((each["success"] for each in taught), ".0%"), listed(e["steps"] for e in taught))


def race() -> None:
    """Whole commands, one at a time, by the clock."""
    peer = [options.peer, Path(__file__).with_name("imitation_pendulum.py"), "80"]
    for seed in seeds(3):
        with tempfile.TemporaryDirectory() as folder:
            ours = [*PBRL, "teach", "pendulum", "--json", "--seed", str(seed)]
            for name, command in {
                "imitation, 80 labels": [*peer, str(seed)],
                "pbrl, 30 oracle labels": [*ours, "--teacher", "oracle", "--labels", "30"],
                "pbrl, 60 mistake labels": [*ours, "--teacher", "mistake", "--labels", "60"],
            }.items():
                started = time.monotonic()
                done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
                score = json.loads(done.stdout.splitlines()[-1])["return"]
                row(name, seed, f"{time.monotonic() - started:.1f} s", f"{score:.0f}")


TABLES = {table.__name__: table for table in (pendulum, references, tasks, choice, endings, fetch, race)}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("tables", nargs="+", choices=TABLES)
parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
parser.add_argument("--jobs", type=int, default=2)
parser.add_argument("--env", action="append", choices=SCARCE, help="limit `tasks` or `choice` to these")
parser.add_argument("--peer", default="peer/bin/python", type=lambda path: Path(path).absolute())
options = parser.parse_args()
for table in options.tables:
    TABLES[table]()
