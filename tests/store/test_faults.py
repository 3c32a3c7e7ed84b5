"""What the world does to a run folder: other programs, damage, file systems without locks, engines that hang."""

import errno
import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from staged import stored

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Teach
from pbrl_tui.store import stopping
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.database import Busy
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import Run

NEW = (Teach(), None, Features(("x",), ("push",)), 5)
ENGINE = """
import signal, sys, time
from pbrl_tui.store.run import Run
signal.signal(signal.SIGTERM, getattr(signal, sys.argv[2]))
with Run(sys.argv[1]).claim():
    print(flush=True)
    time.sleep(60)
"""


def test_a_write_outwaits_another_programs_query_and_keeps_no_reader_out(tmp_path):
    engine, screen = Run(stored("format1", tmp_path / "run")), Run(tmp_path / "run")
    screen.database.limit_waiting(0)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(engine.database.path)) as other:
        cursor = other.execute("SELECT id FROM episodes")
        writing = pool.submit(engine.record, "labels", 9999, 7)
        time.sleep(0.3)
        with pytest.raises(Busy, match="Another program has run"):
            screen.request_stop()
        assert (screen.labels.used, writing.done()) == (6, False)
        cursor.close()
        writing.result()
    assert screen.metric("labels")[-1] == (9999, 7)


@pytest.mark.parametrize("cut", [1, 1000, 4096, 50_000])
def test_a_database_that_was_cut_short_is_named_as_damaged(command, cut):
    database = stored("format1", "old") / "run.db"
    os.truncate(database, database.stat().st_size - cut)
    failed = command("export old --episodes e.csv")
    assert (failed.status, "run.db is damaged" in failed.err, Path("e.csv").exists()) == (1, True, False)


def test_commits_and_renames_are_synced_with_their_folder(tmp_path, monkeypatch):
    assert Run.create(tmp_path / "run", *NEW).database.value("PRAGMA synchronous") == 3
    synced, path = [], tmp_path / "a.txt"
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, path.exists())))
    write_text(path, "a")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_file_system_without_locks_is_named_and_gets_no_run(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    Run.create(tmp_path / "old", *NEW)
    monkeypatch.setattr(fcntl, "flock", flock)
    for attempt in (lambda: Run(tmp_path / "old"), lambda: Run.create(tmp_path / "new", *NEW)):
        with pytest.raises(RunError, match=r"No locks available\. Keep runs on a file system that has locks"):
            attempt()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("damage", "read"),
    [
        ("UPDATE learner SET state = substr(state, 1, 100)", CueLog.state),
        ("UPDATE learner SET state = x'00ff'", CueLog.state),
        ("UPDATE cues SET credit = '[0.'", CueLog.cues),
        ("UPDATE steps SET features = x'00'", CueLog.steps),
    ],
)
def test_a_damaged_coach_record_is_named(tmp_path, damage, read):
    run = Run(stored("format1-coach", tmp_path / "run"))
    run.database.write(damage)
    with pytest.raises(RunError, match=r"coaching, in run\.db, is damaged"):
        read(CueLog(run))


def test_seeds_of_any_size_are_stored_exactly(tmp_path):
    run, seeds = Run.create(tmp_path, *NEW), [None, 0, 2**63 - 1, 2**63, np.uint64(2**64 - 1), np.int64(7), 2**127]
    run.episodes.add([Episode(np.zeros((1, 3)), seed=seed) for seed in seeds], [0] * len(seeds))
    assert [episode.seed for episode in Run(tmp_path).episodes.recording().episodes] == seeds


def test_a_run_that_fails_to_be_filled_is_not_left_behind(tmp_path):
    (tmp_path / "empty").mkdir()
    for name in ("empty", "new"):
        with pytest.raises(KeyboardInterrupt), Run.creating(tmp_path / name, *NEW) as run:
            write_text(run.script, "half")
            raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == [tmp_path / "empty"]


def test_a_run_whose_maker_was_killed_does_not_pass_for_whole(tmp_path):
    if not (child := os.fork()):
        with Run.creating(tmp_path, *NEW):
            os._exit(0)
    os.waitpid(child, 0)
    with pytest.raises(InputError, match="never fully created"):
        Run(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says who holds a lock")
@pytest.mark.parametrize(("handler", "end"), [("SIG_DFL", signal.SIGTERM), ("SIG_IGN", signal.SIGKILL)])
def test_stop_ends_an_engine_that_does_not_answer_and_no_other_process(command, monkeypatch, handler, end):
    monkeypatch.setattr(stopping, "GRACE", 0.5)
    run = Run.create(Path("run"), *NEW)
    with (
        (run.folder / "engine.lock").open("ab") as lock,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[lock.fileno()]) as bystander,
        subprocess.Popen([sys.executable, "-c", ENGINE, "run", handler], stdout=subprocess.PIPE) as engine,
    ):
        engine.stdout.readline()
        stopped = command("stop run")
        assert (stopped.status, engine.wait(), bystander.poll(), run.live) == (0, -end, None, False)
    assert ("was killed" in stopped.out) == (end == signal.SIGKILL)
