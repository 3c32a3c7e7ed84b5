"""The whole program in a real pty, with a real engine."""

import re
import subprocess
import sys

import numpy as np
import pytest
from crashes import crash, engines, kill_engine
from staged import answer, staged
from terminal import PBRL, Terminal

from pbrl_dsl import Rules
from pbrl_tui.store.meta import Status
from pbrl_tui.store.run import Run

QUICK = ["--steps", "2400", "--set", "evaluation=2", "--set", "horizon=40"]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path / "run"
    kill_engine(tmp_path / "run")


def test_from_launch_through_labels_and_crashes_to_the_rules_file(folder):
    rng = np.random.default_rng(0)
    with Terminal([PBRL, "teach", "pendulum", "--labels", "12", "--out", folder, *QUICK]) as terminal:
        terminal.wait("Which is better?")
        run = Run(folder)
        answer(terminal, run, "left")
        terminal.wait("1 of 12 labels, 11 left")
        terminal.hang_up()
        assert terminal.exit_status() == 0
    assert len(engines(folder)) == 1

    crash(folder, "screen", 0, rng, least=2)
    crash(folder, "engine", 0, rng, least=run.labels.used + 1)

    with Terminal([PBRL, "open", folder], (120, 40)) as terminal:
        while run.labels.used < 12:
            pair = terminal.wait(run.labels.waiting)[0]
            left, right = (run.episodes[clip.episode].rewards.sum() for clip in (pair.left, pair.right))
            answer(terminal, run, "left" if left > right else "right")
        terminal.wait("latest episode")
        terminal.wait("Score: ", timeout=180)
        terminal.wait(re.compile(r"Fresh episode 1 of 5.*reward .*rule \d", re.S))
        rules = Rules.load(folder / "reward.pbrl")
        terminal.wait(rules.rules[0].when[:40])
        terminal.press("q")
        assert terminal.exit_status() == 0
        assert "Score:" in terminal.text
    assert run.versions.latest().labels == 12
    assert rules.text == run.versions.latest().text


def test_a_simulated_teacher_is_watched_and_the_screen_closes_with_the_run(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30, teacher="oracle", labels=6) as run:
        run.labels.answer(1, 0.0, "oracle")
        run.set_status(Status("running", "Training", 300, 900))
        with Terminal([PBRL, "open", run.folder]) as terminal:
            terminal.wait(re.compile(r"Simulated teacher: oracle.*worse.*✓ better.*True return.*[⠁-⣿]", re.S))
            terminal.press("left", "u")
            run.set_status(Status("finished", "Finished.", 900, 900))
            assert terminal.exit_status() == 0
        assert run.labels.edition == 1


def test_home_lists_a_past_run_opens_it_and_can_stop_it(tmp_path):
    with staged(tmp_path / "runs" / "[old]", "FoodLava-v0", horizon=30) as run, Terminal([PBRL], cwd=tmp_path) as home:
        home.wait(re.compile(r"Pendulum-v1.*\[old\] +teach +waiting, 0 of 100 labels", re.S))
        home.press("?")
        home.wait("There are two ways")
        home.press("?")
        home.wait("Swing a rod up")
        home.press("end", "enter")
        answer(home, run, "left")
        home.press("q")
        home.wait("Stop it and save")
        home.press("s")
        home.wait(lambda: run.meta.stop)


def test_home_comes_back_with_the_cause_when_a_typed_environment_is_unknown(tmp_path):
    with Terminal([PBRL], cwd=tmp_path) as home:
        home.wait("Another…")
        home.press("end", "enter")
        home.wait("Esc goes back")
        home.press("pendulumq", "enter")
        home.wait(re.compile("no environment called 'pendulumq'.*Swing a rod up", re.S))
        home.press("q")
        assert home.exit_status() == 0


def test_the_interface_loads_neither_torch_nor_scikit_learn():
    modules = ", ".join(
        f"pbrl_tui.tui.{name}"
        for name in ("app", "screens.pairs", "screens.coach", "screens.workbench", "render.__main__")
    )
    code = f"import sys, {modules}; print({{'torch', 'sklearn', 'pygame'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
