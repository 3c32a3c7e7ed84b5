"""docs/your-trainer.md, followed as it is written."""

import re
from pathlib import Path

import numpy as np
import pytest

from pbrl_tui.store.run import Run

PAGE = Path(__file__).parents[2] / "docs" / "your-trainer.md"
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_every_example_runs(command, monkeypatch):
    monkeypatch.setenv("SB3_LOGDIR", "logs")
    simulated = "--teacher oracle --labels 3 --steps 0 --set evaluation=0"
    assert command(f"teach pendulum --out runs/swing --set horizon=20 {simulated}").status == 0
    program, names = "".join(BLOCKS), {}
    for written, quick in {
        "labels=40)": "labels=4, teacher='oracle')",
        'SAC("MlpPolicy", env)': 'SAC("MlpPolicy", env, learning_starts=2000)',
        "learn(20_000": "learn(2010",
        "env).learn(2048)": "env, n_steps=64).learn(64)",
    }.items():
        program = program.replace(written, quick)
    exec(program, names)
    assert Run("runs/live").labels.used == 4
    assert names["model"].replay_buffer.rewards[:2000].any()  # they were paid 0 at the time
    assert names["env"].action_space.contains(names["action"])


def test_the_vector_recipe_logs_the_rules_return_and_clips_no_ending(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/swing").mkdir(parents=True)
    Path("runs/swing/reward.pbrl").write_text("reward r {\n  when ended -> -5\n  otherwise -> 0.25\n}\n")
    names = {}
    recipe = "".join(BLOCKS[2:4]).replace("Pendulum-v1", "CartPole-v1")
    exec(f"import gymnasium\nimport pbrl_tui as pbrl\n{recipe}", names)
    envs, done = names["envs"], [False]
    envs.training = False  # the scale stays at 1, as after a long time without a fall
    envs.seed(0)
    envs.reset()
    while not done[0]:
        _, rewards, done, infos = envs.step(np.ones(4, int))
    logged = infos[0]["episode"]
    assert rewards[0] == pytest.approx(0.25 - 5 * 99)
    assert logged["r"] == pytest.approx(0.25 * logged["l"] - 5 * 99)
