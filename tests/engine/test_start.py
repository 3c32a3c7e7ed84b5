"""Starting from a run, or from the user's own policy."""

import json
from pathlib import Path

import numpy as np
import pytest

from pbrl_tui import load_policy
from pbrl_tui.store.run import Run

POLICIES = """
import numpy as np

def to_one(observation):
    return np.clip(3 * (1 - observation), -5, 5)  # beyond the bounds, as a network's output may be

def rightwards(observation):
    return 2 if observation[0] < 0.25 else 1

class Model:
    def predict(self, observation, deterministic=False):
        assert deterministic
        return to_one(observation), None

def load():
    return Model()

model = Model()

def sideways(observation):
    return [0, 0]

def broken(observation):
    return 1 / 0
"""
FEW = "--set evaluation=5 --set width=16 --json"


@pytest.fixture
def run(command):
    Path("mine.py").write_text(POLICIES)

    def summary(line):
        done = command(line)
        assert done.status == 0, done.err
        return json.loads(done.out)

    return summary


def test_the_first_clips_and_the_untrained_agent_follow_a_function(run):
    run(f"teach awkward_envs:Puck --start mine.py:to_one --teacher oracle --labels 4 --steps 0 --out a {FEW}")
    final = [episode.rows[-1, -1] for episode in Run("a").episodes.recording().episodes]
    assert np.median(final) == pytest.approx(1, abs=0.01)
    assert np.std(final) > 0.05  # some explore, so that there is something to compare
    assert load_policy("a").predict(np.array([[-1.0], [1.0], [2.0]]))[0].ravel() == pytest.approx([1, 0, -1], abs=0.15)


def test_a_discrete_agent_starts_as_its_policy_and_then_learns_otherwise(run):
    Path("left.pbrl").write_text("reward r {\n  otherwise -> -x\n}\n")
    run(f"train awkward_envs:Fenced --start mine.py:rightwards --reward left.pbrl --steps 0 --out a {FEW}")
    assert load_policy("a").predict(np.array([[-0.5], [0.6]]))[0].tolist() == [2, 1]
    run("open a --steps 17000 --json")
    assert load_policy("a").predict(np.array([[-0.5], [0.6]]))[0].tolist() == [0, 0]


@pytest.mark.parametrize("name", ["to_one", "Model", "load", "model"])
def test_collect_and_evaluate_take_a_function_a_model_or_its_loader(run, name):
    Path("s.pbrl").write_text(
        f'env "awkward_envs:Puck"\nlogs = collect("mine.py:{name}", episodes = 3)\n'
        f'score = evaluate("mine.py:{name}", episodes = 3)\n'
    )
    assert -25 < run("run s.pbrl --json")["measures"]["score.return"] < -12
    episodes = Run("runs/s/logs").episodes.recording().episodes
    assert [episode.rows[-1, -1] for episode in episodes] == pytest.approx([1, 1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("mine.py:sideways", "gave [0, 0], but the environment takes numbers from -1 to 1"),
        ("mine.py:broken", "mine.py, line 24): division by zero"),
        ("mine.py:to_on", "Did you mean to_one?"),
        ("nowhere", "is not a run folder"),
    ],
)
def test_a_policy_that_cannot_act_is_refused_before_there_is_a_run(run, command, start, message):
    done = command(f"train awkward_envs:Puck --start {start} --out a")
    assert (done.status != 0, Path("a").exists()) == (True, False)
    assert message in done.err


def test_a_run_hands_on_its_episodes_labels_and_pins(run):
    teach = f"teach awkward_envs:Puck --teacher oracle --steps 2400 {FEW}"
    run(f"{teach} --labels 6 --out a")
    rules = Path("a/reward.pbrl")
    rules.write_text(rules.read_text().replace("learnt {", "learnt {\n  when x > 2.5 -> -7"))
    assert run(f"{teach} --labels 4 --start a --out b")["labels"] == 10
    earlier, later = Run("a"), Run("b")
    assert later.labels.current()[:6] == earlier.labels.current()
    assert np.array_equal(
        later.episodes[len(earlier.episodes) - 1].rows, earlier.episodes[len(earlier.episodes) - 1].rows
    )
    assert "pin when x > 2.5 -> -7" in str(later.versions.latest().rules.rules[0])
    assert run(f"{teach} --labels 4 --start a --out c --env-arg length=10")["labels"] == 4


def test_the_starting_policy_is_kept_if_training_only_spoils_it(run, monkeypatch):
    def spoil(model, *_):
        for tensor in model.actor.parameters():
            tensor.data.zero_()

    monkeypatch.setattr("stable_baselines3.SAC.train", spoil)
    Path("one.pbrl").write_text("reward r {\n  otherwise -> -abs(x - 1)\n}\n")
    run(f"train awkward_envs:Puck --start mine.py:to_one --reward one.pbrl --steps 2500 --out a {FEW}")
    assert load_policy("a").predict(np.array([[-1.0], [2.0]]))[0].ravel() == pytest.approx([1, -1], abs=0.15)
