"""Learners of the user's own."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from terminal import PBRL, Terminal

import pbrl_tui as pbrl
from pbrl_tui.envs.code import load_object

EXAMPLES = Path(__file__).parents[2] / "examples"
X, NOISE = np.random.default_rng(0).uniform(-1, 1, (2, 120, 5))
EPISODES = {"episode": np.repeat(range(120), 5), "x": X.ravel(), "noise": NOISE.ravel()}
RETURNS = -np.abs(X).sum(axis=1)
LABELS = {"left": range(60), "right": range(60, 120), "left_better": RETURNS[:60] > RETURNS[60:]}
MARKED = """
import pathlib
pathlib.Path("mark").touch()

class First:
    def learn(self, dataset, settings, previous):
        return dataset.steps.columns[dataset.axes[0].feature]

def idle(observation):
    return [0.0]
"""
SMALL = "--teacher oracle --labels 6 --steps 0 --set horizon=10 --set evaluation=0 --set width=8"


class Giving:
    def __init__(self, reward):
        self.reward, self.used = reward, False

    def learn(self, dataset, settings, previous):
        assert not self.used
        self.used = True
        return self.reward(dataset.steps.columns)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def elsewhere(words):
    return subprocess.run([PBRL, *words.split()], capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_the_ensemble_learns_a_reward_that_is_not_linear():
    ensemble = load_object(f"{EXAMPLES}/ensemble.py:Ensemble")(members=2, width=16, updates=150)
    result = pbrl.fit(EPISODES, LABELS, learner=ensemble)
    learnt = result.rules.evaluate(result.steps.columns)[1]
    assert np.corrcoef(learnt, -np.abs(X.ravel()))[0, 1] > 0.8
    assert result.fidelity > 0.7


def test_fidelity_is_the_share_of_the_rewards_variance_that_the_rules_explain():
    exact = pbrl.fit(EPISODES, LABELS, learner=Giving(lambda columns: abs(columns["x"]) < 0.5))
    rough = np.random.default_rng(1).normal(size=600)
    half = pbrl.fit(EPISODES, LABELS, learner=Giving(lambda columns: np.sign(columns["x"]) + rough))
    assert exact.fidelity > 0.9 and half.fidelity == pytest.approx(0.5, abs=0.12)
    assert exact.agreement > 0.7  # each fold has a fresh copy


def test_pins_and_ignores_hold_under_any_learner():
    rules = pbrl.Rules.parse("ignore noise\nreward r {\n  pin when x > 0.8 -> -9\n  otherwise -> 0\n}\n")
    result = pbrl.fit(EPISODES, LABELS, rules=rules, learner=Giving(lambda columns: columns["x"] + columns["noise"]))
    low, middle, pinned = (result.rules.reward({"x": x}) for x in (-0.9, 0.6, 0.9))
    assert pinned == -9 and low < middle


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Giving(lambda columns: [1, 2]), "must return one number for each of the 600 steps"),
        (Giving(lambda columns: columns["x"] * np.nan), "not finite"),
        (Giving(lambda columns: columns["y"]), "raised KeyError"),
        (lambda: 0, "is not a learner"),
        ("json:Nothing", "There is no Nothing in json"),
        ("smoth", "Did you mean smooth"),
    ],
)
def test_a_faulty_learner_is_named(learner, message):
    with pytest.raises(pbrl.PbrlError, match=message):
        pbrl.fit(EPISODES, LABELS, learner=learner)


def test_a_strangers_learner_and_policy_are_not_imported_until_agreed_to(tmp_path, monkeypatch):
    Path("own.py").write_text(MARKED)
    made = elsewhere(f"teach pendulum --learner own:First --start own.py:idle {SMALL} --out run --json")
    assert json.loads(made.stdout)["fidelity"] > 0.9
    assert json.loads(elsewhere("explain run --json").stdout)["agreement"] is not None

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "stranger"))
    Path("mark").unlink()
    assert json.loads(elsewhere("explain run --json").stdout)["agreement"] is None
    assert elsewhere("report run --out page.html").returncode == 0
    refused = elsewhere("open run --labels 2 --json")
    assert "left as it was" in json.loads(refused.stdout)["error"]
    assert "--learner NAME" in refused.stderr and "--start NAME" in refused.stderr
    with Terminal([PBRL, "open", "run"]) as terminal:
        terminal.wait("own:First")
        assert not Path("mark").exists()
    with Path("run/reward.pbrl").open("a") as file:  # an edit makes the engine refit
        file.write("ignore torque\n")
    assert json.loads(elsewhere("open run --json").stdout)["state"] == "finished"
    assert not Path("mark").exists()
    agreed = elsewhere("open run --learner own:First --start own.py:idle --labels 2 --json")
    assert json.loads(agreed.stdout)["labels"] == 8


def test_a_sweep_reports_quality_and_redoes_a_cell_whose_learner_has_changed(command):
    shutil.copytree(EXAMPLES, "examples")
    script, source = Path("examples/learners.pbrl"), Path("examples/quick_ensemble.py")
    source.write_text(Path("examples/ensemble.py").read_text().replace("= 200", "= 2"))
    script.write_text(script.read_text().replace("\nenv ", "\nhorizon 10\nenv ").replace('"ens', '"quick_ens'))
    line = f"run {script} --jobs 1 --set seed=0 --set labels=6 --set episodes=6 --set steps=0"
    out = command(line).out
    assert [out.count(f"taught.{name}") for name in ("agreement", "step_error", "fidelity")] == [3, 3, 1]
    assert "0 of 3 cells" in command(line).err
    source.write_text(source.read_text() + "# changed\n")
    assert "1 of 3 cells" in command(line).err
