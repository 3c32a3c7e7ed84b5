"""What a trial finds out about an environment, and what is refused."""

import json
from contextlib import closing
from pathlib import Path

import awkward_envs
import numpy as np
import pytest

from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs import headless
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.probe import probe, probe_rendering
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment


def named(name, horizon=None, **args):
    return Environment(id=f"awkward_envs:{name}", args=args, horizon=horizon)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("environment", "horizon"),
    [
        (named("Ledge"), 20),
        (named("Puck", length=1000), 1000),
        (named("Puck", length=10**6), 500),
        (named("Puck", horizon=7), 7),
        (named("limited", horizon=300), 12),
        (named("Bandit"), 1),
        (Environment(id="cartpole"), 500),
        (Environment(id="cartpole", args={"max_episode_steps": 50}), 50),
    ],
)
def test_the_horizon_is_the_length_that_episodes_really_have(environment, horizon):
    assert probe(environment).task.horizon == horizon


def test_a_time_limit_that_random_actions_never_reach_is_learnt_when_it_is_met():
    task = probe(named("Cliff", horizon=400, length=90)).task
    assert task.horizon == 400
    task.observe([Episode(np.zeros((90, 3)), terminated=False)])
    assert task.horizon == 90


@pytest.mark.parametrize(
    ("name", "sharing", "repeatable"),
    [
        ("Puck", "process", True),
        ("OneWorld", "machine", True),
        ("OnePerProcess", "machine", True),
        ("ClosesEverything", "machine", True),
        ("GlobalNoise", "machine", True),
        ("Licensed", "nothing", False),
        ("Robot", "nothing", False),
    ],
)
def test_copies_share_no_more_than_they_can(name, sharing, repeatable):
    profile = probe(named(name)).profile
    assert (profile.sharing, profile.repeatable) == (sharing, repeatable)


def test_copies_that_only_ignore_their_seed_are_not_taken_for_one_robot():
    assert probe(Environment(id="own_envs:Unseeded")).profile.sharing == "machine"


@pytest.mark.parametrize("style", ["reused", "fractions", "floats", "one channel", "grey", "channels first", "alpha"])
def test_a_clip_shows_the_true_picture(style):
    with closing(EpisodeRecorder(Task(named("Painter", style=style)), render=True)) as recorder:
        episode = recorder.play(lambda _: np.float32([0.5]), seed=1)
        shown = list(frames(recorder, episode))
    assert np.array_equal(shown[1:], [awkward_envs.picture(x) for x in episode.rows[:, -1]])


def test_a_blank_picture_is_no_video():
    assert "only blank frames" in probe_rendering(Task(named("Painter", style="blank"))).problem
    assert probe_rendering(Task(named("Painter", style="grey"))).problem is None


def test_copies_with_global_noise_replay_side_by_side():
    task = Task(named("GlobalNoise"))
    with closing(EpisodeRecorder(task)) as recorder:
        episodes = [recorder.play(lambda _: np.float32([0]), seed) for seed in (1, 2)]
    with closing(RemoteRecorder(task, render=True)) as left, closing(RemoteRecorder(task, render=True)) as right:
        assert len(list(zip(frames(left, episodes[0]), frames(right, episodes[1]), strict=True))) == 21


def test_a_table_of_numbers_is_features_and_not_a_picture():
    assert len(Task(named("Ledger")).features.observed) == 33 * 32


@pytest.mark.parametrize("verb", ["teach --teacher oracle", "train", "coach --teacher oracle"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Stray", ["the value 7", "Discrete(4)"]),
        ("Boundless", ["no real bounds", "3e+38"]),
        ("Crowd", ["crowd is a Sequence"]),
        ("NoInfo", ["reset() (", "awkward_envs.py, line ", "returned (ndarray)"]),
        ("Verdict --set info=hom", ["'hom'", "Did you mean home?"]),
        ("Puck --env-arg max_episode_steps=5", ["--set horizon"]),
    ],
)
def test_what_cannot_be_taught_is_refused_before_there_is_a_run(command, verb, name, words):
    done = command(f"{verb} awkward_envs:{name} --out run")
    assert (done.status, Path("run").exists()) == (2, False)
    assert [word for word in words if word not in done.err] == []


def test_a_file_that_parses_the_command_line_is_named_with_its_line(command):
    Path("arm.py").write_text("import argparse\n\nargparse.ArgumentParser().parse_args()\n")
    done = command("train arm.py")
    assert done.status == 2
    assert "arm.py, line 3)" in done.err
    assert "__main__" in done.err


def test_doctor_offers_late_info_but_no_reward_term(command):
    findings = json.loads(command("doctor awkward_envs:Verdict --json").out)["findings"]
    assert [each["text"].rpartition(": ")[2] for each in findings if each["topic"] == "info"] == ["home"]


@pytest.mark.parametrize(("device", "chosen"), [(True, "egl"), (False, "osmesa")])
def test_egl_is_chosen_only_if_it_has_a_driver(monkeypatch, device, chosen):
    monkeypatch.setattr(headless.os, "environ", {})
    monkeypatch.setattr(headless.sys, "platform", "linux")
    for name in ("find_spec", "find_library"):
        monkeypatch.setattr(headless, name, lambda name: name)
    monkeypatch.setattr(headless, "_has_device", lambda _: device)
    headless.prepare.__wrapped__()
    assert (headless.os.environ["MUJOCO_GL"], headless.os.environ["SDL_VIDEODRIVER"]) == (chosen, "offscreen")
