"""A person at a real terminal, with the engine in a process of its own."""

import re
import signal
import time
from pathlib import Path

import psutil
import pytest
from terminal import PBRL, Terminal

from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import Run

CORRIDOR = Path(__file__).parents[1] / "corridor.py"


def engines(folder):
    return [
        each
        for each in psutil.process_iter(["cmdline"])
        if (each.info["cmdline"] or [])[-2:] == ["pbrl_tui.engine", str(folder)]
    ]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path.resolve() / "run"
    for engine in engines(tmp_path.resolve() / "run"):
        engine.kill()


def tap(terminal, key, expected):
    """ctrl+g does nothing but tell this press from a repeat of the last."""
    terminal.press("ctrl+g", key)
    terminal.wait(expected)


def test_cues_undo_and_rollback(folder):
    with Terminal(
        [
            PBRL,
            "coach",
            "RoomPatrol",
            "--out",
            folder,
            "--cues",
            "4",
            "--set",
            "evaluation=1",
            "--set",
            "encoder_frames=8",
            "--set",
            "encoder_batches=1",
        ]
    ) as terminal:
        terminal.wait("Space starts the agent", 120)
        assert "Map" in terminal.text
        tap(terminal, "-", "no action on screen")
        log = CueLog(Run(folder))
        terminal.press(".", ".", ".")
        terminal.wait("↑↑↑")
        terminal.wait(lambda: len(log.steps()) == 3)

        terminal.press(*"-" * 30)  # held down
        terminal.wait("1/4 cues")
        tap(terminal, ".", re.compile("↑↑↑[←→]"))
        tap(terminal, "+", "2/4 cues")
        terminal.wait("1 good  1 bad")
        assert [(cue.sign, cue.step) for cue in log.cues()] == [(-1, 2), (1, 3)]

        tap(terminal, "u", "1/4 cues")
        tap(terminal, "b", "before cue 1")
        tap(terminal, "enter", "0/4 cues")
        assert not log.state()["layer0"].any()
        tap(terminal, "r", "episode 2")
        tap(terminal, ">", "4 steps/s")
        terminal.press("space")
        for count in range(1, 5):
            tap(terminal, "-", f"{count}/4 cues")
        terminal.wait("Done.")
        terminal.wait(lambda: "undo" not in terminal.lines[-1])


def test_a_dropped_line_pauses_and_a_killed_engine_resumes(folder):
    with Terminal([PBRL, "coach", CORRIDOR, "--out", folder, "--algo", "deep-coach", "--set", "pace=16"]) as terminal:
        terminal.wait("Space starts the agent")
        assert "eye" in terminal.text  # there is no picture, so it shows the values
        run = Run(folder)
        terminal.press("space")
        terminal.wait("episode 3")
        terminal.stalled = True  # the link goes quiet, with no hang-up
        terminal.wait(lambda: run.status().state == "waiting")
        terminal.stalled = False
        terminal.wait("Paused")
        tap(terminal, "+", "1/100 cues")
        terminal.press("space")
        terminal.wait(lambda: run.status().state == "running")
        terminal.process.kill(signal.SIGKILL)
    deadline = time.monotonic() + 60
    while run.status().state != "waiting":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    log = CueLog(run)
    assert len(log.steps()) == run.status().step

    with Terminal([PBRL, "open", folder]) as terminal:
        terminal.wait("Paused")
        tap(terminal, "-", "2/100 cues")
        engines(folder)[0].kill()
        terminal.wait("Enter goes on")
        steps = len(log.steps())
        tap(terminal, "enter", "Paused")
        assert "2/100 cues" in terminal.text
        assert "square.layer0" in log.state()
        terminal.press(".")
        terminal.wait(lambda: len(log.steps()) > steps or "new episode" in terminal.text)

        with Terminal([PBRL, "open", folder]) as second:
            second.wait("2/100 cues")
            terminal.wait("Another terminal has taken over")


def test_over_a_slow_link_a_cue_goes_by_the_frame_that_was_on_screen(folder):
    argv = [PBRL, "coach", CORRIDOR, "--env-arg", "sight=clock", "--out", folder, "--set", "pace=16"]
    with Terminal(argv, rate=256_000, trip=0.6) as terminal:
        terminal.wait("Space starts the agent")
        terminal.wait("eye")
        first = int(re.search(r"eye +(\d+)", terminal.text)[1]) + 1  # the clock has also counted the preprocessing
        terminal.press("space")
        terminal.wait("episode 2")
        on_screen = []
        for count in range(1, 4):
            with terminal.lock:
                on_screen.append(int(re.search(r"eye +(\d+)", terminal.text)[1]) - first)
                terminal.press("ctrl+g", "-")
            terminal.wait(f"{count}/100 cues")
        cues = CueLog(Run(folder)).cues()
    # The engine is ten steps ahead by the time that a key comes in. A frame that is half drawn may count either way.
    assert sum(cue.seen == step for cue, step in zip(cues, on_screen, strict=True)) >= 2
