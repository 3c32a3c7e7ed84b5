"""Two people, and another program, on one run, in real ptys."""

import re
import sqlite3
import time
from contextlib import closing

from staged import answer, staged
from terminal import PBRL, Terminal


def opened(run, *options):
    return Terminal([PBRL, "open", run.folder, *options], (120, 30))


def stored(run):
    return [(pair.left.episode // 2, pair.preference, pair.rater) for pair in run.labels.labelled()]


def test_two_people_have_their_own_pairs_names_and_undo_and_see_how_they_agree(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", pairs=9, horizon=30) as run, opened(run, "--rater", "ann") as ann:
        ann.wait("●")
        with opened(run, "--rater", "bob") as bob:
            answer(bob, run, "right")
            answer(ann, run, "left")
            assert stored(run) == [(0, 1, "ann"), (1, 0, "bob")]
            bob.press("u")
            bob.wait("took back “right”")
            assert stored(run) == [(0, 1, "ann")]
            for _ in range(3):
                answer(bob, run, "left")
            assert stored(run) == [(0, 1, "ann"), (1, 1, "bob"), (2, 1, "bob"), (0, 1, "bob")]
            for terminal, name in ((ann, "ann"), (bob, "bob")):
                terminal.wait(re.compile(f"{name}.*4 of 100 labels.*others agree on 100% of 1 shared", re.S))


def test_undo_after_a_label_was_changed_brings_the_earlier_one_back(tmp_path):
    with staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run:
        run.labels.answer(1, 1.0, "tester")
        run.labels.answer(1, 0.0, "tester")
        with opened(run) as terminal:
            terminal.wait("●")
            terminal.press("u")
            terminal.wait("changed an earlier label back to “left”")
        assert stored(run) == [(0, 1, "tester")]


def test_a_query_left_open_elsewhere_freezes_nothing_and_loses_nothing(tmp_path):
    with (
        staged(tmp_path / "run", "FoodLava-v0", horizon=30) as run,
        opened(run) as terminal,
        closing(sqlite3.connect(run.database.path)) as other,
    ):

        def answer_while_locked(key):
            cursor = other.execute("SELECT id FROM episodes")
            terminal.wait(lambda: terminal.press(key, "ctrl+g") or time.sleep(0.4) or "locked" in terminal.text)
            return cursor

        terminal.wait("●")
        cursor = answer_while_locked("left")
        terminal.press("?")
        terminal.wait("Watch both clips")
        terminal.press("?")
        assert stored(run) == []
        cursor.close()
        terminal.wait(lambda: "✓ left" in terminal.text and "locked" not in terminal.text)

        cursor = answer_while_locked("right")
        terminal.press("q")
        terminal.wait("Leave it running")
        terminal.press("enter")
        terminal.wait("Waiting for another program")
        cursor.close()
        assert terminal.exit_status() == 0
        assert stored(run) == [(0, 1, "tester"), (1, 0, "tester")]
