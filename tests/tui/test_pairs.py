"""The pair screen in a real pty, on runs whose pairs are staged in advance."""

import os
import re
import resource
import signal
import termios
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
from screenshot import draw
from staged import answer, staged
from terminal import PBRL, Terminal

from pbrl_tui.agents.policy import Policy, Standardiser
from pbrl_tui.envs.task import Task
from pbrl_tui.store.meta import Status
from pbrl_tui.store.run import POLICY

NOISY = """
import gymnasium, numpy as np

class Noisy(gymnasium.Env):
    metadata = {"render_modes": MODES, "observation_names": ["height"]}
    observation_space, action_space = gymnasium.spaces.Box(-99, 99, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, seed=None, options=None):
        self.height = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.height += action
        return np.full(1, self.height, np.float32), 0.0, False, False, {}

    def render(self):
        print("CHATTER", flush=True)
        if self.height > 1:
            import os; os.abort()
        return np.zeros((9, 9, 3), np.uint8)
"""


def opened(run, **options):
    return Terminal([PBRL, "open", run.folder], **options)


def stored(run):
    return [pair.preference for pair in run.labels.labelled()]


def test_each_key_stores_its_answer_and_the_controls_work(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", pairs=8, horizon=30, labels=20) as run, opened(run) as terminal:
        for key in ("left", "right", "shift+left", "shift+right", "down", "n"):
            answer(terminal, run, key)
        assert stored(run) == [1, 0, 0.7, 0.3, 0.5]
        terminal.wait("5 of 20 labels, 15 left")

        terminal.press("u")
        terminal.wait("took back “cannot tell”")
        terminal.press("ctrl+g", "u")
        terminal.wait("took back “equal”")
        answer(terminal, run, "right")
        assert [(pair.id, pair.preference, pair.rater) for pair in run.labels.labelled()][-1] == (5, 0, "tester")

        terminal.wait("●")
        terminal.press("space", *"," * 40)
        terminal.wait(" 0/30")
        terminal.press(".", ">")
        terminal.wait(re.compile(r" [1-9]/30.*paused · 2× speed", re.S))
        terminal.press("z", "z")
        terminal.wait(re.compile(r"move_x +\S+ ││.*\n.*[⠁-⣿]"))

        terminal.press("?")
        terminal.wait("The left clip is slightly better")
        terminal.press("left", "?")
        terminal.wait("move_x")
        terminal.resize(40, 10)
        terminal.wait("This window is too small: 40×10")
        terminal.press("left")
        terminal.resize(160, 48)
        terminal.wait("The rules appear after the first labels.")
        assert len(stored(run)) == 5

        run.set_status(Status("failed", "Toy raised [bold]KeyError[/b] \x1b[2J at step 3"))
        terminal.wait("Toy raised [bold]KeyError[/b] [2J at step 3")
        terminal.press("q")
        assert terminal.exit_status() == 1
        assert terminal.screen.cursor.hidden is False
        assert termios.tcgetattr(terminal.process.child_fd)[3] & termios.ECHO


def test_no_key_labels_an_unseen_pair_and_a_dropped_line_ends_the_screen(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run, opened(run) as terminal:
        answer(terminal, run, "right")
        terminal.wait("●")
        time.sleep(0.5)

        terminal.press("down", "left", "right", "left")  # typed ahead
        terminal.wait("it was not counted")
        assert stored(run) in ([0], [0, 0.5])

        terminal.stalled = True
        time.sleep(0.5)
        before = len(stored(run))
        for key in ("left", "right", "down"):  # the first pair was on screen, and the others never get there
            terminal.press(key)
            time.sleep(0.5)
        terminal.stalled = False
        terminal.press("?")
        terminal.wait("Watch both clips")
        assert stored(run)[before:] in ([], [1])

        family = [psutil.Process(terminal.pid), *psutil.Process(terminal.pid).children(recursive=True)]
        terminal.stalled = True
        terminal.hang_up()
        assert terminal.exit_status() == 0
        terminal.wait(lambda: not any(map(alive, family)))


def test_a_full_disk_keeps_the_pair_and_kill_9_leaves_a_usable_terminal(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        shell = ["sh", "-c", '"$0" open "$1"; sleep 60', PBRL, run.folder]
        with Terminal(shell, env={"NO_COLOR": "1", "COLORTERM": "truecolor"}) as terminal:
            answer(terminal, run, "left")
            [screen] = psutil.Process(terminal.pid).children()
            limits = screen.rlimit(resource.RLIMIT_FSIZE)
            screen.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            terminal.wait(lambda: terminal.press("right") or time.sleep(0.4) or "not saved" in terminal.text)
            terminal.wait("disk")
            assert stored(run) == [1]
            screen.rlimit(resource.RLIMIT_FSIZE, limits)
            answer(terminal, run, "down")
            assert [pair.id for pair in run.labels.labelled()] == [1, 2]

            colours = re.findall(rb"[34]8;2;(\d+);(\d+);(\d+)", bytes(terminal.output))
            assert len(set(colours)) > 5
            assert all(red == green == blue for red, green, blue in colours)

            family = screen.children(recursive=True)
            os.kill(screen.pid, signal.SIGKILL)
            terminal.wait(lambda: not terminal.screen.cursor.hidden)
            assert termios.tcgetattr(terminal.process.child_fd)[3] & termios.ECHO
            terminal.wait(lambda: not any(map(alive, family)))


@pytest.mark.parametrize(("modes", "note"), [([], ""), (["rgb_array"], "The environment crashed")])
def test_features_are_plotted_where_there_is_no_picture(tmp_path, modes, note):
    source = tmp_path / f"noisy{len(modes)}.py"
    source.write_text(NOISY.replace("MODES", repr(modes)))
    with (
        staged(tmp_path / "run", str(source), pairs=2, horizon=20, policy=lambda *_: 1) as run,
        opened(run, env={"TERM": "xterm"}, cwd=tmp_path) as terminal,
    ):
        terminal.wait(re.compile(r"height +1\d .*[⠁-⣿]", re.S))
        terminal.wait(note)
        answer(terminal, run, "left")
        assert b"CHATTER" not in terminal.output
        assert b"38;5;" not in terminal.output


def test_keys_turn_a_robots_camera_in_both_panes(tmp_path):
    pytest.importorskip("mujoco")

    def pictures():
        with terminal.lock:
            return "Drawing" not in terminal.text and np.hsplit(np.array(draw(terminal.screen))[40:340], 2)

    with staged(tmp_path / "run", "Hopper-v5", pairs=1, gauges=("vx",)) as run, opened(run) as terminal:
        terminal.wait("a d turn the camera")
        terminal.press("space", *"," * 200)
        terminal.wait(re.compile(r"vx.*││ vx.* 0/.* 0/.*paused", re.S))
        before = terminal.wait(pictures)
        terminal.press("D")
        terminal.wait(lambda: (now := pictures()) and all((a != b).any() for a, b in zip(now, before, strict=True)))
        terminal.press("A")
        terminal.wait(lambda: np.array_equal(pictures(), before))


@pytest.mark.parametrize(("sharing", "shown"), [("process", "Fresh episode"), ("nothing", "latest episode")])
def test_a_finished_screen_plays_the_agent_unless_that_would_move_the_only_copy(tmp_path, sharing, shown):
    with staged(tmp_path / "run", "FoodLava-v0", pairs=2, horizon=5, labels=1) as run, opened(run) as terminal:
        run.meta.profile, task = replace(run.meta.profile, sharing=sharing), Task(run.environment)
        ones = np.ones(2, np.float32)
        layers = [np.zeros((4, 2), np.float32), np.ones(4, np.float32)]
        Policy(task.observations, task.actions, Standardiser(ones, ones), layers).save(run.folder / POLICY)
        answer(terminal, run, "left")
        run.set_status(Status("finished", ""))
        terminal.wait(re.compile(f"Finished.*{shown}.*Done", re.S))


def alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
