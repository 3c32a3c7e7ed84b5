"""How long the workbench's editor takes to answer a key, for 600 labels on 40,000 steps.

    python benchmarks/editor_feedback.py [EPISODES]   # of 200 steps each; 200 by default

`compute` is the CPU time to check the text, merge it, score every step and label, and make the map. The other two come
from a real terminal of 160x48: the app's whole CPU time for a key, drawing included, and the wall time until the result
shows, which includes the emulator's own.
"""

import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.runs import execute
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.explain.maps import reward_map
from pbrl_tui.explain.preview import preview
from pbrl_tui.explain.study import Study
from pbrl_tui.settings import Environment, Fit
from pbrl_tui.store.edits import adopt
from pbrl_tui.store.run import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from terminal import PBRL, Terminal

KEYS = 15


def fitted(folder, episodes, **settings):
    task, rng = Task(Environment(id="Pendulum-v1")), np.random.default_rng(0)
    with closing(EpisodeRecorder(task)) as player:
        played = [player.play(lambda _: task.random_action(rng), seed) for seed in range(episodes)]
    run = Run.create(folder, Fit(**settings), task.environment, task.features, task.horizon)
    run.episodes.add(played, [0] * episodes)
    pairs = (rng.choice(episodes, 2, replace=False).tolist() for _ in range(600))
    run.labels.add(
        [Label(Clip(a), Clip(b), float(played[a].rewards.sum() > played[b].rewards.sum())) for a, b in pairs]
    )
    execute(run)
    return run


def compute(study):
    """Each key changes the threshold of a rule that the person is adding."""
    for key in range(KEYS):
        text = study.scores.rules.text.replace("{\n", f"{{\n  when theta_dot > {key / 10} -> -3\n")
        started = time.process_time()
        reward_map(preview(study.scores, text).after, *study.axes[:2], 55, 40)
        yield time.process_time() - started


def on_screen(run):
    """The CPU and wall time of each key, as the person adds digits to a rule's value."""
    with Terminal([PBRL, "open", run.folder], (160, 48)) as terminal:
        app, rule = psutil.Process(terminal.pid), "when theta_dot > 2 -> -1.5"
        terminal.wait("held-out labels")
        terminal.press("e")
        terminal.wait("If you save")
        rules = run.versions.latest().rules.rules
        terminal.press(*["up"] * 2 * rules[-1].line, *["down"] * (rules[0].line - 1), "enter", "up", rule)  # at the top
        terminal.wait(f"Pinned: {rule}")
        for key in range(KEYS):
            time.sleep(0.3)
            used, started = sum(app.cpu_times()[:2]), time.monotonic()
            rule += str(1 + key % 9)
            terminal.press(rule[-1])
            while f"Pinned: {rule}" not in terminal.text:
                time.sleep(0.005)
            yield sum(app.cpu_times()[:2]) - used, time.monotonic() - started
        terminal.press("ctrl+q")
        terminal.exit_status()


def idle(run):
    started = time.process_time()
    for _ in range(1000):
        adopt(run)
    return time.process_time() - started


def main(episodes=200):
    print("learner  rules    steps      compute      app CPU         wall  idle adopt   (ms: median, worst)")
    for settings in ({}, {"learner": "paper", "alpha": 0.0}):
        with TemporaryDirectory() as folder:
            run = fitted(Path(folder, "run"), episodes, **settings)
            study = Study(run, defer=True)
            times = 1000 * np.column_stack([list(compute(study)), list(on_screen(run))]).T
            figures = "".join(f"{np.median(each):7.0f}, {each.max():4.0f}" for each in times)
            sizes = f"{len(study.rules):5}  {len(study.evidence.steps):7,}"
            print(f"{run.settings.learner:7}  {sizes}{figures}  {idle(run):10.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
