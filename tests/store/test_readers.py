"""One rules file gives one reward, whoever reads it, and reading changes nothing."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from pbrl_dsl import Rules
from pbrl_tui.engine.runs import execute
from pbrl_tui.errors import InputError
from pbrl_tui.explain.study import Study
from pbrl_tui.store.run import RULES, Run
from pbrl_tui.wrapper import RuleReward

pytestmark = pytest.mark.usefixtures("command")


class Still(gymnasium.Env):
    """It stays at x = 9, y = 6."""

    observation_space, action_space = gymnasium.spaces.Box(0, 10, (2,)), gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return np.array([9, 6], np.float32), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


def wrapped_reward(rules):
    env = RuleReward(Still(), rules, names=["x", "y"])
    env.reset()
    return env.step(0)[1]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def edited(fitted):
    """With a rule just above `otherwise`, which takes some steps but not x = 9."""
    path = fitted.folder / RULES
    path.write_text(path.read_text().replace("  otherwise", "  when y > 1 and x < 4 -> -5\n  otherwise"))
    return fitted


def test_every_reader_takes_an_edit_as_written_from_a_read_only_run(command, edited):
    written = Rules.load("run/reward.pbrl")
    shutil.copy("run/reward.pbrl", "copy.pbrl")
    rewards = written.evaluate(edited.episodes.recording().steps().columns)[1]
    assert 0 < np.mean(rewards == -5) < 0.5
    before = contents(edited.folder)
    for path in [*edited.folder.iterdir(), edited.folder]:
        path.chmod(0o555)
    try:
        for source in ("run", "run/reward.pbrl"):
            returns = [float(row.split(",")[-1]) for row in command(f"score {source} run").out.splitlines()[1:]]
            assert returns == pytest.approx(rewards.reshape(30, 10).sum(axis=1))
            assert wrapped_reward(source) == written.reward({"x": 9, "y": 6}) != -5
            assert "same reward on every step" in command(f"diff {source} copy.pbrl").out
        assert command("export run").out == written.text
        explained = json.loads(command("explain run --json").out)
        assert [rule["when"] for rule in explained["rules"]] == [rule.when for rule in written.rules]
        assert command("report run --out page.html").status == 0
        assert np.array_equal(Study(Run("run")).scores.reward, rewards)
    finally:
        edited.folder.chmod(0o755)
    assert contents(edited.folder) == before


def test_after_a_refit_the_rule_still_decides_the_steps_that_it_did(edited):
    columns = edited.episodes.recording().steps().columns
    its_steps = Rules.load("run/reward.pbrl").evaluate(columns)[1] == -5
    execute(edited)
    assert edited.versions.latest().author == "learner"
    assert np.array_equal(Rules.load("run/reward.pbrl").evaluate(columns)[1] == -5, its_steps)


@pytest.mark.parametrize("source", ["run", "run/reward.pbrl"])
def test_no_reader_passes_over_an_ignore(command, fitted, source):
    path = Path("run/reward.pbrl")
    path.write_text(path.read_text() + "ignore x\n")
    before = contents(fitted.folder)
    with pytest.raises(InputError, match="still test x"):
        wrapped_reward(source)
    assert "still test x" in command(f"score {source} run").err
    assert contents(fitted.folder) == before
    execute(fitted)
    assert wrapped_reward(source) == Rules.load(path).reward({"y": 6})
