"""`LiveReward`, with a real engine in a process of its own."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import own_envs
import pytest

from pbrl_tui import LiveReward, RuleReward
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.store.external import WARM_UP, TrainerState
from pbrl_tui.store.run import Run, is_run
from pbrl_tui.store.stopping import stop_engine

ORACLE = {"teacher": "oracle", "labels": 6, "steps": 3000}
TRAINER = """
import sys, gymnasium, pbrl_tui
def make():
    return pbrl_tui.LiveReward(gymnasium.make("CartPole-v1"), sys.argv[1], labels=5, steps=3000)
envs = gymnasium.vector.AsyncVectorEnv([make] * 2, context="fork")
envs.reset(seed=0)
assert "torch" not in sys.modules
while True:
    envs.step(envs.action_space.sample())
"""


@pytest.fixture
def folder(tmp_path):
    yield tmp_path / "run"
    if is_run(tmp_path / "run") and Run(tmp_path / "run").live:
        stop_engine(Run(tmp_path / "run"))


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setattr("pbrl_tui.live.connection.launch", lambda run: None)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def play(env, steps, seed=0):
    env.action_space.seed(seed)
    env.reset(seed=seed)
    rewards = []
    for _ in range(steps):
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        rewards.append(reward)
        if terminated or truncated:
            env.reset()
    return rewards


def test_it_pays_nothing_then_the_latest_rules_and_the_engine_leaves_after_it(folder):
    env = LiveReward(gymnasium.make("CartPole-v1"), folder, **ORACLE)
    rewards, run = play(env, 3000), Run(folder)
    assert not any(rewards[: WARM_UP.step]) and any(rewards[WARM_UP.step :])
    assert run.labels.used == 6 and run.live
    assert play(env, 8, seed=1) == play(RuleReward(gymnasium.make("CartPole-v1"), folder), 8, seed=1)
    env.close()
    until(lambda: not run.live)
    assert run.status().state == "finished"


def test_a_killed_trainer_loses_no_label_and_goes_on_when_restarted(folder):
    def start():
        return subprocess.Popen([sys.executable, "-c", TRAINER, folder], stderr=subprocess.PIPE, text=True)

    def label(total):
        while run.labels.used < total:
            until(run.labels.waiting)
            run.labels.answer(run.labels.waiting()[0].id, 1, "ann")

    with start() as trainer:
        try:
            assert "pbrl open" in trainer.stderr.readline()
            assert "waits for your labels" in trainer.stderr.readline()
            run = Run(folder)
            label(3)
            paused_at = TrainerState(run).trainer_step
            assert WARM_UP.step <= paused_at < WARM_UP.step + 500
        finally:
            trainer.kill()
    until(lambda: not run.live)
    assert (run.labels.used, run.status().state) == (3, "stopped")
    assert "Your trainer is not running" in run.status().message
    with start() as trainer:
        try:
            label(5)
            until(lambda: TrainerState(run).trainer_step > 5000)
        finally:
            trainer.kill()
    until(lambda: not run.live)
    assert (run.status().state, run.versions.latest().labels) == ("finished", 5)
    assert run.episodes.ended_at() == np.cumsum([len(each) for each in run.episodes.recording().episodes]).tolist()


def racer(folder, barrier, seed):
    barrier.wait()
    with closing(LiveReward(gymnasium.make("Pendulum-v1"), folder, wait=False)) as env:
        play(env, 3000, seed)


def test_processes_race_to_make_one_run_and_run_free(folder, no_engine):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(6)
    racers = [context.Process(target=racer, args=(folder, barrier, seed)) for seed in range(6)]
    for each in racers:
        each.start()
    for each in racers:
        each.join()
    assert [each.exitcode for each in racers] == [0] * 6
    assert len({episode.seed for episode in Run(folder).episodes.recording().episodes}) == 6 * 15


def test_copies_in_threads_fill_one_run(folder, no_engine):
    envs = [LiveReward(gymnasium.make("Pendulum-v1"), folder, wait=False) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(play, steps=1000), envs))
    for env in envs:
        env.close()
    assert Run(folder).episodes.ended_at() == list(range(200, 4001, 200))
    assert not TrainerState(Run(folder)).attached


def test_every_episode_replays_from_its_seed(folder, no_engine):
    with closing(LiveReward(gymnasium.make("Pendulum-v1", g=4.0, max_episode_steps=12), folder)) as env:
        play(env, 36)
    run = Run(folder)
    recorder = EpisodeRecorder(Task(run.environment), render=True)
    assert [len(list(frames(recorder, each))) for each in run.episodes.recording().episodes] == [13] * 3


def test_an_endless_environment_of_ones_own_is_recorded_in_parts(folder, no_engine):
    with closing(LiveReward(own_envs.Slider(), folder, horizon=50, names="x,t", info=["Far Out"])) as env:
        play(env, 120)
        env.reset()
    run = Run(folder)
    assert (run.environment, run.features.names) == (None, ("x", "t", "action_0", "info_far_out"))
    episodes = run.episodes.recording().episodes
    assert [(len(each), each.seed, each.rows[0, 1]) for each in episodes] == [
        (50, 0, 0),
        (50, None, 50),
        (20, None, 100),
    ]


def test_numbers_that_diverge_are_never_stored(folder, no_engine):
    env = LiveReward(own_envs.Slider(gain=np.nan), folder, horizon=5)
    with closing(env), pytest.raises(RunError, match=r"nan for next\.obs_0 at step 0"):
        play(env, 5)
    assert not len(Run(folder).episodes)


def test_a_failed_engine_stops_a_waiting_trainer_with_the_cause(folder):
    unpaid = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda _: np.nan)
    with (
        closing(LiveReward(unpaid, folder, **ORACLE)) as env,
        pytest.raises(RunError, match="judges by the true reward"),
    ):
        play(env, 3000)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("CartPole-v1", {}, "recorded cos_theta"),
        ("Pendulum-v1", {"gamma": 0.9}, "made with gamma=0.99"),
        ("Pendulum-v1", {"labels": 120}, "--labels 20"),
        ("Pendulum-v1", {"lables": 5}, "labels"),
        ("Pendulum-v1", {"width": 5}, "pbrl's own agent"),
        ("Pendulum-v1", {"teacher": max}, "cannot call a function"),
    ],
)
def test_what_does_not_suit_the_run_is_refused(folder, name, settings, message):
    LiveReward(gymnasium.make("Pendulum-v1"), folder)
    with pytest.raises(InputError, match=message):
        LiveReward(gymnasium.make(name), folder, **settings)
