"""The Python interface."""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from terminal import PBRL, Terminal

import pbrl_tui as pbrl
from pbrl_tui.reward import validation
from pbrl_tui.store.run import Run

QUICK = {"horizon": 10, "steps": 0, "evaluation": 0, "width": 8}
SPEED = np.random.default_rng(0).normal(size=(40, 10))
EPISODES = {"episode": np.repeat(range(40), 10), "speed": SPEED.ravel()}
LABELS = {
    "left": range(20),
    "right": range(20, 40),
    "preference": np.where(SPEED[:20].sum(axis=1) > SPEED[20:].sum(axis=1), "left", "right"),
}
BY_HAND = """
import numpy, pbrl_tui
from gymnasium.envs.classic_control import PendulumEnv

class Quick(PendulumEnv):
    def render(self):
        return (255 * numpy.eye(8)[..., None] * [1, 1, 1]).astype("uint8")

run = pbrl_tui.teach(lambda: Quick(), labels=2, horizon=50, steps=0, evaluation=0, width=8, out="run")
print("returned", run.summary["state"], run.summary["labels"])
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def elsewhere(words):
    return subprocess.run([PBRL, *words.split()], capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_the_page_runs_as_one_program_with_no_guard():
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    code = "".join(block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "LiveReward" not in block)
    code = code.replace("labels=30", "labels=12, steps=0, horizon=20, evaluation=2")
    Path("page.py").write_text(code.replace("steps=10_000", "steps=0, horizon=20, evaluation=2"))
    ended = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count("reward learnt {") == 3 and ended.stdout.endswith("Did you mean labels?\n")


def test_columns_frames_files_the_command_and_a_kept_run_give_the_same_rules(command):
    frames = pd.DataFrame(EPISODES), pd.DataFrame(LABELS)
    for frame, name in zip(frames, ("e.csv", "l.csv"), strict=True):
        frame.to_csv(name)
    text = pbrl.fit(EPISODES, LABELS).rules.text
    assert "speed" in text.partition("reward")[2]
    assert pbrl.fit(*frames).rules.text == pbrl.fit("e.csv", Path("l.csv")).rules.text == text
    assert command("fit e.csv l.csv").out == text
    assert command("fit e.csv l.csv --run kept").out.replace("revision 1\n", "") == text
    assert pbrl.fit("kept").rules.text == text


def test_pooled_labels_are_kept_with_their_raters(command):
    frame = pd.DataFrame(LABELS)
    result = pbrl.fit(EPISODES, [frame[:8].assign(rater="a"), frame[8:].assign(rater=None)], out="run")
    assert Run("run").labels.raters() == {"a", "labels[1]"}
    assert json.loads(command("explain run --json").out)["agreement"] == pytest.approx(result.agreement)


def test_agreement_is_found_only_when_asked_for_and_only_once(monkeypatch):
    calls, real = [], validation.cross_validate
    monkeypatch.setattr(validation, "cross_validate", lambda *given: calls.append(1) or real(*given))
    result = pbrl.fit(EPISODES, LABELS)
    assert not calls
    assert f"predict {result.agreement:.0%} of held-out" in str(result)
    assert (len(calls), result.agreement > 0.7) == (1, True)


@pytest.mark.parametrize("vectors", [np.array, list, lambda rows: pd.Series(list(rows))])
def test_a_column_of_vectors_is_a_feature_for_each_part(vectors):
    rows = np.c_[SPEED.ravel(), np.ones(400)]
    assert pbrl.fit({"episode": EPISODES["episode"], "obs": vectors(rows)}, LABELS).rules.features == ("obs_0", "obs_1")


@pytest.mark.parametrize(
    ("episodes", "labels", "message"),
    [
        ({"speed": np.where(np.arange(400) == 7, np.nan, 1.0)}, {}, "episodes, row 7: speed is empty"),
        ({"speed": [1.0] * 399}, {}, "episode has 400, speed has 399"),
        ({"speed": 1.0}, {}, "speed in episodes must hold one value, or one vector"),
        ({"episode": [None] * 400}, {}, "row 0: episode is empty"),
        ({}, {"left": range(100, 120)}, "labels, row 0: left is '100', but no episode has that id"),
        ({}, {"preference": [2] * 20}, "labels, row 0: preference is '2'"),
        (
            {"reward": -SPEED.ravel()},
            {"preference": LABELS["preference"] == "left"},
            "preference is 'True'|less reward",
        ),
    ],
)
def test_tables_in_memory_are_checked_as_files_are(episodes, labels, message):
    with pytest.raises(pbrl.InputError, match=message):
        pbrl.fit(EPISODES | episodes, LABELS | labels)


def test_a_reward_column_in_memory_is_no_feature():
    assert pbrl.fit(EPISODES | {"reward": SPEED.ravel()}, LABELS).rules.features == ("speed",)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pbrl.fit(SPEED, LABELS), "must be a path, a pandas DataFrame or a dict"),
        (lambda: pbrl.fit(EPISODES), "needs labels"),
        (lambda: pbrl.teach("Pendulum-v1", labels=0), "labels must be from 1"),
        (lambda: pbrl.teach("Pendulum-v1", teacher="function"), "given from Python"),
        (lambda: pbrl.teach(from_=EPISODES), "from must be text"),
        (lambda: pbrl.train(gymnasium.make("Pendulum-v1")), "Give a name or a factory"),
        (lambda: pbrl.train("Pendulum-v1", env_args={"g": object()}), "env_args cannot be stored"),
        (lambda: pbrl.train("Pendulum-v1", start=lambda observation: [1, 2]), "but the environment takes"),
        (lambda: pbrl.train(lambda: 3), "must return a gymnasium.Env"),
    ],
)
def test_a_mistake_is_an_exception_and_makes_no_run(call, message):
    with pytest.raises(pbrl.InputError, match=message):
        call()
    assert not list(Path().iterdir())


def test_a_function_teaches_from_features_alone_and_the_callers_state_is_left_alone():
    seen = set()

    def judge(left, right):
        seen.update(left)
        return left["torque"].sum() > right["torque"].sum()

    def state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002
        handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return generators, handlers, sys.stdout, sys.stderr, os.fstat(1).st_ino, torch.get_num_threads()

    torch.set_num_threads(2)
    before = state()
    run = pbrl.teach("Pendulum-v1", teacher=judge, labels=20, **QUICK | {"steps": 200})
    after = state()
    torch.set_num_threads(1)
    assert after == before
    assert not any("reward" in name for name in seen)
    still = dict.fromkeys(run.rules.needs, 0.0)
    assert run.rules.reward(still | {"torque": 1.8}) > run.rules.reward(still | {"torque": -1.8})
    assert (run.summary["labels"], run.policy.predict(np.zeros(3))[0].shape) == (20, (1,))


def test_a_functions_run_is_edited_and_trained_on_elsewhere_but_takes_no_labels_there(command):
    run = pbrl.teach("Pendulum-v1", teacher=lambda left, right: 1, labels=4, out="run", **QUICK)
    assert "taught by a Python function" in command("open run --labels 2").err
    with Path("run/reward.pbrl").open("a") as file:
        file.write("ignore torque\n")
    assert [command(line).status for line in ("open run", "open run --steps 10")] == [0, 0]
    assert pbrl.teach("Pendulum-v1", teacher=lambda *_: 0, labels=2, start=run, **QUICK).summary["labels"] == 6


def test_a_lambdas_run_opens_elsewhere_and_trains_on_once_its_environment_is_named():
    pbrl.train(lambda: gymnasium.make("Pendulum-v1"), out="run", **QUICK)
    opened = elsewhere("open run --json")
    assert json.loads(opened.stdout)["state"] == "finished" and "only that program can use it" in opened.stderr
    assert json.loads(elsewhere("open run --env pendulum --steps 10 --json").stdout)["env"] == "Pendulum-v1"


def test_an_importable_factory_is_stored_by_name():
    from gymnasium.envs.classic_control import CartPoleEnv

    run = pbrl.collect(CartPoleEnv, lambda observation: int(observation[2] > 0), episodes=2, horizon=10)
    assert run.summary["env"] == "gymnasium.envs.classic_control.cartpole:CartPoleEnv"
    assert pbrl.evaluate(CartPoleEnv, lambda observation: 0, episodes=2)["return"] < 15


def test_a_simulated_coach():
    run = pbrl.coach("CartPole-v1", teacher="oracle", cues=3, evaluation=1)
    assert (run.summary["cues"], run.policy.predict(np.zeros(4))[0] in (0, 1)) == (3, True)


def label_twice(terminal):
    terminal.wait("Which is better?")
    run = Run("run")

    def labelled():
        terminal.press("left", "ctrl+g")  # a key bound to nothing, so that the next is no repeat
        time.sleep(0.25)
        return run.labels.used >= 2

    terminal.wait(labelled)


def test_in_a_terminal_a_person_gets_the_screen():
    Path("program.py").write_text(BY_HAND)
    with Terminal([sys.executable, "program.py"]) as terminal:
        label_twice(terminal)
        terminal.wait("Done.")
        terminal.press("q")
        terminal.wait("returned finished 2")
    assert Run("run").episodes.filmed()


def test_with_no_terminal_a_person_is_told_to_label_with_open():
    with subprocess.Popen(
        [sys.executable, "-c", BY_HAND], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as program:
        try:
            assert f"pbrl open {Path('run').absolute()}" in program.stderr.readline()
            with Terminal([PBRL, "open", "run"]) as terminal:
                label_twice(terminal)
                assert program.communicate(timeout=60)[0] == "returned finished 2\n"
        finally:
            program.kill()


def test_importing_the_package_loads_nothing_else():
    code = "import sys, pbrl_tui; assert 'numpy' not in sys.modules; pbrl_tui.teach; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
