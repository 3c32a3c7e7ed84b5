"""Runs on environments with the habits of real simulators and robots."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import awkward_envs
import numpy as np
import psutil
import pytest
from terminal import PBRL

from pbrl_tui import load_policy
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.errors import RunError
from pbrl_tui.settings import Environment, Teach
from pbrl_tui.store.run import Run

FILE = awkward_envs.__file__
QUICK = "--teacher oracle --labels 8 --steps 3000 --set evaluation=20 --out run --json"
LONGER = QUICK.replace("--labels 8 --steps 3000", "--labels 20 --steps 5000")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def taught(command, name, options=QUICK):
    done = command(f"teach awkward_envs:{name} {options}")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_an_environment_with_its_own_time_limit_learns_to_last(command):
    summary = taught(command, "Ledge", LONGER)
    assert (summary["return"], Run("run").horizon) == (-20, 20)
    assert summary["random_return"] < -30


@pytest.mark.parametrize("name", ["OneWorld", "OnePerProcess", "ClosesEverything", "Licensed"])
def test_copies_that_cannot_share_learn_from_true_steps(command, name):
    summary = taught(command, name, LONGER)
    x, push, after = np.vstack([episode.rows for episode in Run("run").episodes.recording().episodes]).T
    assert after == pytest.approx(np.clip(x + 0.3 * push, -3, 3))
    assert summary["return"] > summary["random_return"] / 2


def test_with_one_copy_there_is_never_a_second(command):
    taught(command, "Licensed --set copies=1")
    assert command("report run --out page.html").status == 0
    assert command("run run/experiment.pbrl --out again --json").status == 0
    assert not Path("refused").exists()


def test_late_info_and_an_array_reward_work(command):
    summary = taught(command, "Verdict --set info=home")
    episodes = Run("run").episodes.recording().episodes
    assert {episode.rows[:-1, 2].max() for episode in episodes} == {0}
    assert all(episode.rows[-1, 2] == (abs(episode.rows[-1, 3]) < 1) for episode in episodes)
    assert all(np.array_equal(episode.rewards, -np.abs(episode.rows[:, 3])) for episode in episodes)
    assert 0 <= summary["success"] <= 1


def test_a_masked_action_is_never_taken(command):
    summary = taught(command, "Fenced")
    assert summary["return"] > summary["random_return"]
    for allowed in np.eye(3, dtype=bool):
        assert load_policy("run").predict(np.zeros(1), action_masks=allowed)[0] == allowed.argmax()


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("exit", "raised SystemExit at step 0"),
        ("quit", "exited with status 0"),
        ("crash", "crashed with SIGSEGV"),
        ("hang", "gave no answer for 1 s"),
        ("raise", "raised KeyError at step 0"),
    ],
)
def test_a_crash_exit_or_hang_is_a_failed_run_with_its_cause(command, how, cause):
    done = command(f"teach awkward_envs:Breaks --env-arg how={how} --set timeout=1 {QUICK}")
    status = Run("run").status()
    assert (done.status, status.state) == (1, "failed")
    assert cause in status.message
    assert cause in json.loads(done.out)["error"]
    assert how == "quit" or "awkward_envs.py, line" in status.message
    assert Run("run").labels.used


def test_a_sweep_goes_on_past_an_exit_and_fails_its_expectation(command):
    Path("s.pbrl").write_text(
        f'env "{FILE}:Breaks"(how = "exit", after = 30)\n'
        "sweep seed in [0, 1] {\n  score = evaluate(random, episodes = 99)\n  expect score.length > 0\n}\n"
    )
    done = command("run s.pbrl --jobs 1 --json")
    assert done.status == 1
    assert ["SystemExit" in cell["error"] for cell in json.loads(done.out)["cells"]] == [True, True]


def test_stop_ends_a_hung_environment_and_saves_the_run(command):
    engine = subprocess.Popen([PBRL, "teach", f"{FILE}:Breaks", "--env-arg", "how=hang", *QUICK.split()])
    wait_for(Path("broke").exists)
    assert command("stop run").status == 0
    assert engine.wait(60) == 1
    assert (Run("run").status().state, Path("run/checkpoint.npz").exists()) == ("stopped", True)


def test_nothing_outlives_a_killed_sweep(command):
    Path("s.pbrl").write_text(
        f'env "{FILE}:Breaks"(how = "hang", after = 50)\nsweep seed in [0, 1] {{\n  a = train(steps = 0)\n}}\n'
    )
    sweep = psutil.Popen([PBRL, "run", "s.pbrl", "--jobs", "2"])
    wait_for(Path("broke").exists)
    family = sweep.children(recursive=True)
    sweep.kill()

    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    assert len(family) >= 3
    wait_for(lambda: not any(map(alive, family)))


def test_a_slow_environment_counts_its_episodes_and_soon_offers_a_pair(tmp_path):
    run = create(Teach(labels=8), Environment(id="awkward_envs:Sluggish"), tmp_path)
    engine = threading.Thread(target=pytest.raises, args=(RunError, execute, Run(tmp_path)))
    engine.start()
    wait_for(run.labels.waiting)
    status = run.status()
    run.request_stop()
    engine.join()
    assert status.step < 1000
    assert "so far" in status.message


def test_a_changed_action_space_is_refused_and_a_lost_policy_is_made_again(command, monkeypatch):
    taught(command, "Puck")
    Path("run/policy.npz").unlink()
    assert command("open run --steps 50 --json").status == 0
    assert -1 <= load_policy("run").predict(np.ones(1))[0] <= 1
    monkeypatch.setattr(awkward_envs.Puck, "action_space", awkward_envs.spaces.Box(-5, 5, (1,)))
    done = command("open run --steps 50 --json")
    assert (done.status, "numbers from -5 to 5" in done.err) == (2, True)
