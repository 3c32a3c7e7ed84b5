"""Sweeps on a real Dask cluster on loopback, parts of which lack pbrl."""

import csv
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_code, trusted_environment

pytest.importorskip("distributed")

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", "--scheduler-file=scheduler.json"]
SWEEP = """env "swing.py:make"
horizon 4
sweep seed in 0..1 {
  logs = collect(episodes = 1, truth = "two.pbrl")
}"""
OWN_SWEEP = """env "Pendulum-v1"
horizon 10
sweep seed in 0..0 {
  logs = collect("own/parts.py:brake", episodes = 6)
  taught = teach(from = logs, teacher = oracle, labels = 4, learner = "own/parts.py:Torque")
}"""
OWN_PARTS = """
def brake(observation):
    return [-1 if observation[2] > 0 else 1]

class Torque:
    def learn(self, dataset, settings, previous):
        return dataset.steps.columns["torque"]
"""


@pytest.fixture
def cluster(tmp_path):
    """Starts a scheduler that cannot import pbrl, and one worker, and gives the scheduler's address."""
    (tmp_path / "a.pbrl").write_text(SWEEP)
    (tmp_path / "swing.py").write_text("import gymnasium\n\ndef make():\n    return gymnasium.make('Pendulum-v1')")
    (tmp_path / "two.pbrl").write_text("reward r { otherwise -> 2 }")

    def spawn(part, *flags, has_pbrl):
        code = "import sys; " if has_pbrl else "import sys; sys.modules.update(pbrl_tui=None, pbrl_dsl=None); "
        code += f"from distributed.cli.dask_{part} import main; main()"
        words = [sys.executable, "-c", code, *LOOPBACK, *flags]
        variables = os.environ | {"XDG_STATE_HOME": str(tmp_path / part)}  # as on another machine
        process = stack.enter_context(subprocess.Popen(words, cwd=tmp_path, env=variables, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    def start(*, worker_has_pbrl):
        scheduler = spawn("scheduler", "--port=0", has_pbrl=False)
        spawn("worker", "--nthreads=1", "--no-nanny", f"--local-directory={tmp_path}", has_pbrl=worker_has_pbrl)
        while not ((file := tmp_path / "scheduler.json").exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        return json.loads(file.read_text())["address"]

    with ExitStack() as stack:
        yield start


def test_a_cells_own_learner_and_policy_travel_with_it(command, cluster):
    Path("own").mkdir()
    Path("own/parts.py").write_text(OWN_PARTS)
    Path("a.pbrl").write_text(OWN_SWEEP)
    done = command(f"run a.pbrl --cluster {cluster(worker_has_pbrl=True)}")
    assert done.status == 0, done.err
    run = Run("runs/a/seed=0/taught")
    assert trusted_code(run, "learner") == f"{Path.cwd()}/own/parts.py:Torque"
    assert {row[3] for episode in run.episodes.recording().episodes for row in episode.rows} == {-1, 1}


def test_the_scheduler_needs_no_pbrl_and_runs_come_back_as_ones_own(command, cluster):
    done = command(f"run a.pbrl --cluster {cluster(worker_has_pbrl=True)}")
    assert done.status == 0, done.err
    cells = csv.DictReader(Path("runs/a/cells.csv").read_text().splitlines())
    assert [cell["logs.return"] for cell in cells] == ["8.0", "8.0"]
    assert trusted_environment(Run("runs/a/seed=1/logs")).id.endswith("swing.py:make")


def test_a_worker_without_pbrl_is_named_as_the_cause(command, cluster):
    done = command(f"run a.pbrl --cluster {cluster(worker_has_pbrl=False)}")
    assert done.status == 1
    assert "Install pbrl, with its dask extra, on every worker." in done.err
