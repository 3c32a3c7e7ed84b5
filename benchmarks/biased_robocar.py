"""The causal confusion of Bewley and Lecue (2022), section 6, and its repair by one edit.

python benchmarks/biased_robocar.py record FOLDER [SEED]       # the biased episodes, for docs/workbench.md
python benchmarks/biased_robocar.py compare FOLDER [SEED...]   # the whole story for each seed, as a table
"""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from pbrl_tui.engine.runs import create, execute
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.explain.study import Study
from pbrl_tui.settings import Collect, Environment, Teach, Train
from pbrl_tui.store.run import RULES, Run

BIASED = Environment(id="RoboCar-v0", args={"goal_angle": 5})
ANYWHERE = Environment(id="RoboCar-v0")
STEPS = 24_000


def record(folder, seed=0, episodes=60):
    """The goal is always nearly straight ahead. Half of the drivers make for it, and half drift off to one side."""
    task, rng = Task(BIASED), np.random.default_rng(seed)

    def driver(able, pace, drift):
        def act(observation):
            *_, speed, distance, bearing = observation
            wanted = (min(pace, (distance - speed) / 3), bearing) if able else (pace, drift)
            return np.clip(rng.normal(wanted, (0.1, 0.3)), -1, 1).astype(np.float32)

        return act

    with closing(EpisodeRecorder(task)) as player:
        drivers = [
            driver(i % 2, rng.uniform(0.12, 0.2), rng.choice([-1, 1]) * rng.uniform(0.15, 0.4)) for i in range(episodes)
        ]
        driven = [player.play(each, 1000 * seed + i) for i, each in enumerate(drivers)]
    create(Collect(episodes=episodes), BIASED, folder).episodes.add(driven, [0] * episodes)
    execute(Run(folder))


def learn(folder, seed=0):
    """The paper's learner, on 200 labels from a simulated teacher that never errs."""
    record(folder / "drives", seed)
    options = {"learner": "paper", "teacher": "oracle", "labels": 200, "features": ("y", "distance"), "max_rules": 8}
    run = create(Teach(from_=str(folder / "drives"), seed=seed, **options), BIASED, folder / "biased")
    execute(run)
    return run


def mend(run):
    """The one edit, made as any editor would make it, and the refit that follows."""
    with (run.folder / RULES).open("a") as file:
        file.write("ignore y\n")
    execute(run)


def score(run, name, seed=0):
    """The true return of an agent that trains on the run's rules, with the goal in any direction."""
    settings = Train(reward=str(run.folder), steps=STEPS, seed=seed, evaluation=40)
    return execute(create(settings, ANYWHERE, run.folder.with_name(name)))["return"]


def compare(folder, *seeds):
    print("seed  rules on y  y flagged  true return before  after")
    for seed in seeds or range(5, 10):
        run = learn(Path(folder, str(seed)), seed)
        study = Study(run)
        on_y = sum("y" in (rule.ranges or ()) for rule in study.scores.rules.rules)
        flagged = any(each.feature == "y" and each.doubt for each in study.importances)
        before = score(run, "before", seed)
        mend(run)
        print(f"{seed:4}  {on_y:10}  {flagged!s:>9}  {before:18.1f}  {score(run, 'after', seed):5.1f}", flush=True)


if __name__ == "__main__":
    {"record": record, "compare": compare}[sys.argv[1]](Path(sys.argv[2]), *map(int, sys.argv[3:]))
