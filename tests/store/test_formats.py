"""format1/ and format1-coach/ are runs as format 1 stored them. They must always open whole, so never remake them."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from staged import stored

from pbrl_tui import load_policy
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.recording import rewards
from pbrl_tui.errors import RunError
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import Run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def rows(folder):
    with closing(sqlite3.connect(folder / "run.db")) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type != 'index'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


def test_a_run_in_format_1_opens_whole_and_goes_on(command):
    stored("format1", "old")
    run = Run("old")
    assert (len(run.episodes), len(run.versions), run.labels.used) == (144, 3, 6)
    assert run.labels.current()[0] == Label(Clip(83), Clip(92), 0, "simulated oracle")
    steps = run.episodes.recording().steps()
    assert steps.totals(rewards(run.versions.latest().rules, steps)[1])[:2] == pytest.approx([9.24, 10.54])
    assert load_policy("old").predict(np.zeros(4, np.float32))[0] == 1
    assert command("check old/reward.pbrl old/experiment.pbrl").status == 0
    more = json.loads(command("open old --labels 2 --steps 100 --json").out)
    assert (more["labels"], more["steps"]) == (8, 2200)
    assert Run("old").database.format == 2


def test_a_coach_run_in_format_1_opens_whole_and_goes_on(command):
    log = CueLog(Run(stored("format1-coach", "old")))
    cues = [(-1, 1), (1, 3), (-1, 5), (-1, 10), (1, 12), (1, 21)]
    assert ([(cue.sign, cue.step) for cue in log.cues()], len(log.steps())) == (cues, 22)
    leaning = np.array([[0, 0, 0.1, 1], [0, 0, -0.1, -1]], np.float32)
    assert [load_policy("old").predict(each)[0] for each in leaning] == [1, 0]
    assert json.loads(command("open old --cues 2 --json").out)["cues"] == 8
    assert [(cue.sign, cue.step) for cue in log.cues()][:6] == cues


@pytest.mark.parametrize("name", ["format1", "format1-coach"])
def test_migration_keeps_every_row_and_is_done_once_among_many(tmp_path, name):
    folder = stored(name, tmp_path / "old")
    before, openers = rows(folder), [Run(folder) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: run.database.migrate(), openers))
    assert before.items() < rows(folder).items()
    assert Run(folder).database.format == 2


def test_a_migration_that_fails_leaves_format_1(tmp_path):
    run = Run(stored("format1", tmp_path / "old"))
    before = contents(run.folder)
    run.database.query(f"PRAGMA max_page_count = {run.database.value('PRAGMA page_count') + 3}")
    with pytest.raises(RunError, match="disk is full"):
        run.meta.stop = True
    assert contents(run.folder) == before


def test_an_engine_of_format_1_can_go_on_writing_through_a_migration(tmp_path):
    run = Run(stored("format1", tmp_path / "old"))
    with closing(sqlite3.connect(run.folder / "run.db", isolation_level=None)) as engine:
        engine.execute("INSERT INTO pairs VALUES (NULL, 1, 0, 2, 0, NULL, NULL)")
        run.labels.answer(7, 1, "ann")
        engine.execute("INSERT INTO pairs VALUES (NULL, 3, 0, 4, 0, NULL, NULL)")
        engine.execute("INSERT INTO answers VALUES (NULL, 8, 'label', 0, 'bob', 0)")
        assert engine.execute("SELECT count(*) FROM standing WHERE kind = 'label'").fetchall() == [(8,)]
    assert run.labels.current()[6:] == [Label(Clip(1), Clip(2), 1, "ann"), Label(Clip(3), Clip(4), 0, "bob")]


@pytest.mark.parametrize("name", ["format1", "format1-coach"])
def test_commands_that_read_leave_an_old_run_as_it_is(command, name):
    folder = stored(name, "runs/old")
    before = contents(folder)
    for words in ("runs", "open old --json", "stop old", "report runs/old --out page.html"):
        assert command(words).status == 0
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["format1", "format1-coach"])
def test_a_read_only_run_opens_and_says_why_it_cannot_go_on(tmp_path, unprivileged, name):
    folder = stored(name, tmp_path / "old")
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    assert json.loads(unprivileged("open old --json").out)["state"] == "finished"
    refused = unprivileged("open old --steps 10 --json")
    assert "copy it to a folder of your own" in refused.err
    assert "Traceback" not in refused.err
    folder.chmod(0o755)
