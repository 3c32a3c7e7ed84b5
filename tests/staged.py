"""Runs that cost no training: a teach run with pairs waiting and no engine, and those that format 1 stored."""

import shutil
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from pbrl_tui.data.feedback import Clip
from pbrl_tui.engine.create import create
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment, Teach
from pbrl_tui.store.meta import Status


def stored(name, folder):
    return Path(shutil.copytree(Path(__file__).with_name("store") / name, folder))


@contextmanager
def staged(folder, env="Pendulum-v1", pairs=6, *, horizon=None, policy=None, seed=0, **settings):
    """Holds the run's lock meanwhile, so that `pbrl open` takes it for attended. `policy` takes env, observation."""
    run = create(Teach(rater="tester", **settings), Environment(id=env, horizon=horizon), folder)
    task, rng = Task(run.environment), np.random.default_rng(seed)
    with closing(EpisodeRecorder(task)) as recorder:

        def act(observation):
            return policy(recorder.env, observation) if policy else task.random_action(rng)

        episodes = [recorder.play(act, 1000 * seed + i) for i in range(2 * pairs)]
    run.episodes.add(episodes, np.cumsum([len(episode) for episode in episodes]))
    for i in range(pairs):
        run.labels.offer(Clip(2 * i), Clip(2 * i + 1))
    with run.claim():
        run.set_status(Status("waiting", "Waiting for your labels"))
        yield run


def answer(terminal, run, key):
    """Press a key until it is stored, as a person would whose first press came before the pair."""
    edition = run.labels.edition

    def stored():
        terminal.press(key, "ctrl+g")  # a key bound to nothing, so that the next try is no repeat
        time.sleep(0.25)
        return run.labels.edition != edition

    terminal.wait("Which is better?")
    terminal.wait(stored)
