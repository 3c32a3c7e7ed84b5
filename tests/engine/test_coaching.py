"""Whole coaching runs, with no screen."""

import json
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from pbrl_tui import load_policy
from pbrl_tui.agents.coach import autoencoder
from pbrl_tui.agents.coach.actions import discretise
from pbrl_tui.agents.coach.encoder import Encoder
from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.coach.preprocessing import preprocess
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.engine.session import Session
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.probe import probe
from pbrl_tui.envs.spaces import Actions
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Coach, Environment
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import Run

CORRIDOR = str(Path(__file__).parents[1] / "corridor.py")
ALGOS = ["eager", "deep-coach", "coach", "tamer"]
QUICK = {"teacher": "oracle", "evaluation": 3, "encoder_frames": 16, "encoder_batches": 1}


def corridor(folder, args=None, **settings):
    return create(Coach(**QUICK | settings), Environment(id=CORRIDOR, args=args or {}), folder)


def coaching(run):
    session = Session(Run(run.folder))
    return CoachingSession(session, FeatureExtractor.load(run.folder / EXTRACTOR), RemoteRecorder(session.task))


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("algo", ALGOS)
def test_every_learner_learns_from_cues_alone(tmp_path, algo):
    assert (
        execute(corridor(tmp_path, algo=algo, cues=300, steps=900, pace=0.5 if algo == "tamer" else 2))["return"] == 10
    )


@pytest.mark.parametrize(
    "args", [{"sight": "cell"}, {"box": True}, {"sight": "colour"}, {"sight": "grey"}, {"sight": "stack"}], ids=str
)
def test_any_observation_and_action(tmp_path, args):
    run = corridor(tmp_path, args, steps=100)
    assert execute(run)["return"] == 10
    assert (load_policy(tmp_path).observations.encoder is not None) == (
        args.get("sight") in ("colour", "grey", "stack")
    )


def test_cartpole_is_balanced_from_the_command_line(command):
    status, out, _ = command("coach cartpole --teacher oracle --json --set evaluation=5 --out run")
    assert status == 0
    assert json.loads(out)["return"] > 200
    assert json.loads(out)["cues"] == len(CueLog(Run("run")).cues())


def test_a_task_that_no_simulated_coach_knows_is_refused(command):
    status, _, err = command("coach acrobot --teacher oracle --json")
    assert status == 2
    assert "good_actions()" in err
    assert not Path("runs").exists()


def test_box_actions_become_a_grid_or_one_move_at_a_time():
    assert discretise(Actions((2,), "float32", [-1, 0], [1, 4]), 2).grid.tolist() == [[-1, 0], [-1, 4], [1, 0], [1, 4]]
    wide = discretise(Actions((6,), "float32", [-1] * 6, [1] * 6), 3).grid
    assert sorted(np.abs(wide).sum(axis=1)) == [0] + [1] * 12
    with pytest.raises(InputError, match="too many actions"):
        discretise(Actions((), "int64", [0], [10**9]), 3)


def test_reversals_are_found_only_where_actions_cancel():
    def pairs(name, **args):
        task, profile, *_ = probe(Environment(id=name, args=args))
        with closing(RemoteRecorder(task)) as recorder:
            found = preprocess(recorder, profile, Coach(), print).reversals
        return set() if found is None else set(zip(*found[..., -1].tolist(), strict=True))

    assert pairs("FrozenLake-v1", is_slippery=False, desc=["SFF", "FFF", "FFF"]) == {(0, 2), (2, 0), (1, 3), (3, 1)}
    assert pairs(CORRIDOR) == set()  # its lamp comes back by chance


def test_the_numpy_encoder_is_the_one_that_torch_trained():
    pictures = np.random.default_rng(0).integers(256, size=(2, 84, 84, 3), dtype=np.uint8)
    weights = autoencoder.train(pictures, 1, np.random.default_rng(0), lambda done: None)
    encoder, _ = autoencoder.networks(3)
    encoder.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    expected = encoder(torch.tensor(pictures).permute(0, 3, 1, 2) / 255 - 0.5).detach()
    np.testing.assert_allclose([Encoder(weights)(each) for each in pictures], expected, atol=1e-5)


def test_an_encoder_is_trained_once_for_each_environment_and_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    trained, train = [], autoencoder.train
    monkeypatch.setattr(autoencoder, "train", lambda *given: trained.append(1) or train(*given))
    monkeypatch.setattr("pbrl_tui.agents.coach.preprocessing._SAMPLE", 10)

    def start(name, **settings):
        execute(corridor(tmp_path / name, {"sight": "colour"}, steps=1, evaluation=0, **settings))
        return len(trained)

    assert [start("first"), start("again", seed=3, algo="tamer"), start("other", encoder_frames=17)] == [1, 1, 2]
    for path in tmp_path.glob("pbrl/encoders/*.npz"):
        path.write_bytes(b"damaged")
    assert start("mended") == 3


def test_a_seed_repeats_exactly(tmp_path):
    runs = [corridor(tmp_path / name, algo="deep-coach", teacher="mistake", cues=10) for name in "ab"]
    for run in runs:
        execute(run)
    first, second = map(CueLog, runs)
    assert first.cues() == second.cues()
    assert same(first.state(), second.state())


@pytest.mark.parametrize("algo", ALGOS)
def test_a_resumed_run_goes_on_exactly_as_one_that_never_stopped(tmp_path, algo):
    execute(run := corridor(tmp_path, algo=algo, steps=25))
    unbroken = coaching(run)
    unbroken.advance(0.5)
    unbroken.cue(-1, len(unbroken.steps) - 1, 0.2)
    resumed = coaching(run)
    for each in (unbroken, resumed):
        for _ in range(30):
            each.advance(0.5)
    assert same(unbroken.learner.state, resumed.learner.state)
    assert [step.action for step in unbroken.steps] == [step.action for step in resumed.steps]


@pytest.mark.parametrize("algo", ALGOS)
def test_undo_takes_back_a_cue_and_all_it_taught(tmp_path, algo):
    execute(run := corridor(tmp_path, algo=algo, cues=5))
    agent = coaching(run)
    before, cues = dict(agent.learner.state), list(agent.cues)
    for sign in (1, -1):
        agent.cue(sign, len(agent.steps) - 1, None)
        agent.advance(0.5)
    assert not same(agent.learner.state, before)
    agent.rewind(5)
    for each in (agent, coaching(run)):
        assert same(each.learner.state, before)
        assert each.cues == cues


def test_a_cue_goes_to_the_step_seen_one_reaction_earlier(tmp_path):
    execute(run := corridor(tmp_path, algo="deep-coach", steps=1))
    agent = coaching(run)
    for _ in range(8):
        agent.advance(0.1)
    assert agent.cue(1, seen=7, reaction=0.02).step == 2
    assert agent.cue(1, seen=7, reaction=None).step == 7
    assert [step for (step,) in run.database.query("SELECT step FROM cues")] == [2, 7]


def test_a_broken_environment_is_named_and_loses_no_cue(tmp_path):
    run = corridor(tmp_path, {"breaks_at": 5000}, algo="tamer", steps=6000, cues=10_000, pace=32)
    with pytest.raises(RunError, match="the motor burnt out"):
        execute(run)
    log = CueLog(run)
    assert len(log.cues()) > 10
    assert log.cues()[-1].seen < len(log.steps())
    assert log.measures().keys() == {"lamp"}


def test_load_policy_needs_neither_torch_nor_the_environment(tmp_path):
    execute(corridor(tmp_path, steps=100))
    script = f"""
import sys
from pbrl_tui import load_policy
policy = load_policy({str(tmp_path)!r})
print([policy.predict({{"eye": [lamp]}})[0] for lamp in (-1.0, 1.0)], {{"torch", "corridor"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[-1, 1] set()\n"


def test_predict_takes_a_batch_and_can_sample(tmp_path):
    execute(corridor(tmp_path, algo="deep-coach", steps=300))
    policy, batch = load_policy(tmp_path), {"eye": np.array([[-1.0], [1.0]] * 50)}
    assert policy.predict(batch)[0].tolist() == [-1, 1] * 50
    assert set(policy.predict(batch, deterministic=False)[0]) == {-1, 0, 1}


def test_a_run_with_no_policy_says_so(tmp_path):
    with closing(corridor(tmp_path).database), pytest.raises(InputError, match="no policy yet"):
        load_policy(tmp_path)
