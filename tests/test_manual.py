"""The pages on users' own environments, data and trainers, followed as they are written."""

import re
from pathlib import Path

import numpy as np
import pytest

from pbrl_dsl import Rules
from pbrl_tui.store.run import Run

DOCS = Path(__file__).parents[1] / "docs"
SIMULATED = " --teacher oracle --labels 3 --steps 0 --set evaluation=0"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def follow(command, page, truth):
    """Run the page's commands, with a simulated teacher that judges by `truth` in the reader's place."""
    Path("truth.pbrl").write_text(f"reward r {{\n  otherwise -> {truth}\n}}\n")
    for line in "".join(blocks(page, "sh")).splitlines():
        stand_in = f"{SIMULATED} --set truth=truth.pbrl" * line.startswith("pbrl teach")
        outcome = command(line.removeprefix("pbrl ") + stand_in)
        assert outcome.status == 0, outcome.err


def test_your_environment(command):
    Path("cart.py").write_text(blocks("your-environment.md", "python")[0])
    follow(command, "your-environment.md", "-abs(x)")
    (folder,) = Path("runs").iterdir()
    assert Run(folder).features.names == ("x", "v", "push", "info_energy")


def test_your_data(command):
    for name, text in zip(("episodes.csv", "labels.csv"), blocks("your-data.md", "csv"), strict=True):
        Path(name).write_text(text)
    follow(command, "your-data.md", "speed - tilt_rad")
    assert Rules.load("reward.pbrl").features == Rules.load("mine.pbrl").features == ("speed", "tilt_rad")
    returns = [float(line.split(",")[1]) for line in command("score reward.pbrl episodes.csv").out.splitlines()[1:]]
    assert returns[0] > max(returns[1:])


def test_your_trainer(command, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", "logs")
    assert command(f"teach pendulum --out runs/swing --set horizon=20{SIMULATED}").status == 0
    names = {}
    exec("".join(blocks("your-trainer.md", "python")).replace("env).learn(2048)", "env, n_steps=64).learn(64)"), names)
    assert names["env"].action_space.contains(names["action"])


def test_the_vector_recipe_logs_the_rules_return_and_clips_no_ending(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/swing").mkdir(parents=True)
    Path("runs/swing/reward.pbrl").write_text("reward r {\n  when ended -> -5\n  otherwise -> 0.25\n}\n")
    names = {}
    recipe = "".join(blocks("your-trainer.md", "python")[1:3]).replace("Pendulum-v1", "CartPole-v1")
    exec(f"import gymnasium\nfrom pbrl_tui import RuleReward\n{recipe}", names)
    envs, done = names["envs"], [False]
    envs.training = False  # the scale stays at 1, as after a long time without a fall
    envs.seed(0)
    envs.reset()
    while not done[0]:
        _, rewards, done, infos = envs.step(np.ones(4, int))
    logged = infos[0]["episode"]
    assert rewards[0] == pytest.approx(0.25 - 5 * 99)
    assert logged["r"] == pytest.approx(0.25 * logged["l"] - 5 * 99)
