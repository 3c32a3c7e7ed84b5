"""Escape codes in anyone's text are harmless on a terminal, and exact in a pipe."""

import re
import subprocess

import numpy as np
import pytest
from terminal import PBRL, Terminal

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.runs import execute
from pbrl_tui.settings import Fit
from pbrl_tui.store.run import Run

RETITLE = "\x1b]2;owned\x07\x9b2J"  # the second is a control sequence in one character
RUN = f"runs/r{RETITLE}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder whose run has escape codes in its name, a comment, its episodes' ids and its raters' names."""
    folder = tmp_path_factory.mktemp("project")
    episodes = [Episode(np.full((4, 2), float(x)), rewards=np.zeros(4)) for x in range(8)]
    run = Run.create(folder / RUN, Fit(max_rules=2), None, Features(("x",), ()), 4)
    run.episodes.add(episodes, [0] * 8, [f"{RETITLE}{x}" for x in range(8)])
    pairs = [(a, b) for a in range(8) for b in range(a)]
    run.labels.add([Label(Clip(a), Clip(b), 1.0, f"{RETITLE}{a % 2}") for a, b in pairs])
    execute(run)
    rules = run.folder / "reward.pbrl"
    rules.write_text(rules.read_text().replace("{\n", f"{{\n  pin when x > 99 -> 1  # {RETITLE}\n", 1))
    execute(run)
    (folder / "rules.pbrl").write_text("reward r { otherwise -> 1 }")
    (folder / "episodes.csv").write_text(f"episode,x\na{RETITLE}\tb,1\na{RETITLE}\tb,2\n")
    return folder


def assert_harmless(terminal):
    assert b"\x1b]2;" not in terminal.output
    assert "\x9b".encode() not in terminal.output


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["runs"], 0),
        (["export", RUN], 0),
        (["explain", RUN], 0),
        (["stop", RUN], 0),
        (["score", "rules.pbrl", "episodes.csv"], 0),
        (["fit", RUN], 0),
        (["open", RETITLE], 2),
        (["runs", f"--{RETITLE}"], 2),
    ],
)
def test_a_command_shows_the_codes_as_text(project, words, status):
    with Terminal([PBRL, *words], (200, 60), cwd=project) as terminal:
        assert terminal.exit_status() == status, terminal.text
        assert "]2;owned" in terminal.text
        assert_harmless(terminal)


def test_so_do_logging_and_errors_and_a_coloured_warning_loses_only_its_colour(tmp_path):
    (tmp_path / "loud.py").write_text(
        f"import logging\nlogging.warning('\\x1b[33mcareful\\x1b[0m ' + {RETITLE!r})\nraise RuntimeError({RETITLE!r})"
    )
    with Terminal([PBRL, "doctor", "loud.py"], (200, 60), cwd=tmp_path) as terminal:
        assert terminal.exit_status() != 0
        assert "root:careful \ufffd]2;owned\ufffd\ufffd2J" in terminal.text
        assert_harmless(terminal)


def test_so_does_a_warning_above_a_progress_bar(project):
    (project / f"{RETITLE}.csv").write_text("episode,x,remark\na,1,went well\na,2,fell over\n")
    with Terminal([PBRL, "score", "rules.pbrl", f"{RETITLE}.csv"], (200, 60), cwd=project) as terminal:
        assert terminal.exit_status() == 0
        assert re.search(r"\]2;owned.*'remark'", terminal.text)
        assert "Reading" not in terminal.text
        assert_harmless(terminal)


def test_so_do_the_screens(project):
    with Terminal([PBRL], (200, 50), cwd=project) as terminal:
        terminal.wait("]2;owned")
        assert_harmless(terminal)
    with Terminal([PBRL, "open", RUN], (200, 50), cwd=project) as terminal:
        terminal.wait("Tree")
        terminal.press("l")
        terminal.wait("]2;own")
        terminal.press("e")
        terminal.wait("If you save")
        terminal.wait(lambda: any("x > 99" in line and "]2;owned" in line for line in terminal.lines))
        assert_harmless(terminal)


def test_a_pipe_gets_the_data_exactly(project):
    def piped(*words):
        return subprocess.run([PBRL, *words], cwd=project, capture_output=True, check=True).stdout.decode()

    assert piped("score", "rules.pbrl", "episodes.csv") == f'episode,return\n"a{RETITLE}\tb",2.0\n'
    assert f"# {RETITLE}\n" in piped("export", RUN)
