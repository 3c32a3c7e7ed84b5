import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pbrl_tui.experiments.results import interval
from pbrl_tui.store.run import Run

STEADY = """
import os, gymnasium, numpy as np

class Steady(gymnasium.Env):
    '''Pays `pay` a step, and fails while the file that `fault` names exists.'''
    observation_space = gymnasium.spaces.Box(-9, 9, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    metadata = {"observation_names": ("x",)}

    def __init__(self, pay=1, fault=""):
        self.pay, self.fault = pay, fault

    def reset(self, *, seed=None, options=None):
        os.write(1, b"noise on stdout")
        return np.zeros(1, np.float32), {}

    def step(self, action):
        if os.path.isfile(self.fault):
            os._exit(9) if self.fault == "crash" else 1 / 0
        return np.ones(1, np.float32), self.pay, False, False, {}
"""


@pytest.fixture
def script(tmp_path, request):
    """Writes lab/a.pbrl, beside an environment, away from the folder that commands run in."""
    module = f"steady_{request.node.originalname}"
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / f"{module}.py").write_text(STEADY)
    return lambda text: (tmp_path / "lab" / "a.pbrl").write_text(
        "horizon 4\n" + text.replace("STEADY", f'"{module}.py"')
    )


def table(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def test_the_interval_is_students():
    assert interval([1, 2, 6]) == pytest.approx((3, 3 - 6.5724, 3 + 6.5724), abs=1e-4)
    assert (interval([5]), interval([])) == ((5, None, None), (None, None, None))


def test_steps_results_and_expectations(command, script):
    script("""let pay = 2
    env STEADY(pay = pay)
    logs = collect(episodes = 3)
    score = evaluate(random, episodes = 2)
    let each = score.return / score.length
    export logs to "out/logs-{pay}.csv"
    expect each == 2 and logs.episodes == 3""")
    status, out, _ = command("run lab/a.pbrl --json")
    summary = json.loads(out)
    assert (status, summary["steps"]["score"]["return"], summary["measures"]["each"]) == (0, 8, 2)
    assert len(table("lab/out/logs-2.csv")) == 12
    status, out, err = command("run lab/a.pbrl --set pay=3")
    assert status == 1 and "0 of 1 expectation met" in out
    assert "Line 8: expect each == 2 and logs.episodes == 3 failed: each = 3, logs.episodes = 3" in err


def test_a_changed_step_is_done_again_and_nothing_is_lost(command, script):
    script("env STEADY\nlogs = collect(episodes = 2)\nscore = evaluate(random, episodes = 1)")
    command("run lab/a.pbrl")
    created = Run("runs/a/logs").meta.created
    assert "score: already done" in command("run lab/a.pbrl --set logs.episodes=3").err
    assert (len(Run("runs/a/logs").episodes), len(Run("runs/a/earlier/logs-1").episodes)) == (3, 2)
    command("run lab/a.pbrl")
    assert Run("runs/a/logs").meta.created == created


def test_an_edited_export_is_kept_and_used(command, script):
    script("""env STEADY
    reward r { otherwise -> 1 }
    export r to "r.pbrl"
    score = evaluate(random, reward = load("r.pbrl"), episodes = 1)""")
    assert "score.return = 4\n" in command("run lab/a.pbrl").out
    Path("lab/r.pbrl").write_text("reward r { otherwise -> 5 }")
    status, out, err = command("run lab/a.pbrl")
    assert status == 0 and "score.return = 20\n" in out and "has been edited" in err
    assert "score.return = 4\n" in command("run lab/a.pbrl --force").out


def test_nothing_runs_after_a_mistake_or_in_a_folder_that_is_in_use(command, script):
    script("env STEADY\nreward r { otherwise -> y }\nlogs = collect()")
    status, _, err = command("run lab/a.pbrl")
    assert status == 2 and "there is no feature y" in err
    script("env STEADY\nlogs = collect()\nrules = teach(from = logs)")
    status, _, err = command("run lab/a.pbrl")
    assert status == 2 and "needs the screen" in err
    assert not Path("runs").exists()
    script("env STEADY\nlogs = collect()")
    assert command("run lab/a.pbrl --out lab").status == 2


def test_an_edit_to_a_runs_rules_redoes_only_what_reads_them(command, script):
    script("""env "Pendulum-v1"
    logs = collect(episodes = 6)
    taught = teach(from = logs, teacher = oracle, labels = 4)
    sweep seed in [0] { score = evaluate(random, reward = taught, episodes = 1) }""")
    command("run lab/a.pbrl --jobs 1")
    rules = Path("runs/a/taught/reward.pbrl")
    rules.write_text(rules.read_text().replace("{\n", "{\nwhen torque < 9 -> 25\n"))
    status, _, err = command("run lab/a.pbrl --jobs 1")
    assert status == 0 and "taught: already done" in err
    assert table("runs/a/cells.csv")[0]["score.return"] == "100.0"
    assert "0 of 1 cells to do" in command("run lab/a.pbrl --jobs 1").err


def test_a_coached_policy_can_be_evaluated(command, script):
    script("""env "CartPole-v1"
    pole = coach(teacher = oracle, cues = 2, steps = 8, evaluation = 1)
    score = evaluate(pole, episodes = 2)
    expect score.return == 4 and pole.cues <= 2""")
    status, _, err = command("run lab/a.pbrl")
    assert status == 0, err


def test_a_runs_experiment_repeats_it(command):
    assert (
        command(
            "teach pendulum --teacher oracle --labels 8 --steps 0 --set horizon=10 --set evaluation=1 --out a"
        ).status
        == 0
    )
    status, out, _ = command("run a/experiment.pbrl --out b --json")
    assert (status, json.loads(out)["labels"]) == (0, 8)
    for name in ("reward.pbrl", "experiment.pbrl"):
        assert Path("b", name).read_bytes() == Path("a", name).read_bytes()


def test_learning_from_a_script_uses_its_features_and_survives_export(command, script, monkeypatch):
    script("""env "Pendulum-v1"
    feature angle = abs(atan2(sin_theta, cos_theta))
    logs = collect(episodes = 20)
    taught = teach(from = logs, teacher = oracle, labels = 30, features = [angle])
    export taught.episodes to "e.csv"
    export taught.labels to "l.csv"
    fitted = fit("e.csv", "l.csv", features = [angle])
    export fitted to "r.pbrl"
    report taught to "taught.html"
    again = teach(from = logs, teacher = oracle, labels = 5, seed = 1)
    pooled = fit(logs, [taught, again])
    export logs.minari to "lab/logs-v0"
    expect fitted.labels == 30 and fitted.agreement > 0.7 and pooled.labels == 35""")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path("minari").resolve()))
    assert command("run lab/a.pbrl").status == 0
    assert Path("minari/lab/logs-v0").is_dir()
    status, _, err = command("run lab/a.pbrl")
    assert status == 0, err
    block = Path("lab/r.pbrl").read_text().partition("\nreward ")[2]
    assert "angle" in block and "theta" not in block
    assert "angle" in Path("lab/taught.html").read_text()


def test_failed_cells_lose_no_others_and_only_they_are_done_again(command, script):
    script("""sweep fault in ["=none", "crash", "raise"] {
      env STEADY(fault = fault)
      logs = collect(episodes = 1)
    }""")
    Path("crash").touch()
    Path("raise").touch()
    assert command("run lab/a.pbrl --jobs 2").status == 1
    fine, crashed, raised = table("runs/a/cells.csv")
    assert (fine["fault"], fine["logs.return"], fine["error"]) == ("'=none", "4.0", "")
    assert "exited with status 9" in crashed["error"] and "ZeroDivisionError" in raised["error"]
    Path("crash").unlink()
    Path("raise").unlink()
    status, _, err = command("run lab/a.pbrl --jobs 1")
    assert status == 0 and "2 of 3 cells to do" in err


def test_the_table_has_means_and_intervals_over_seeds(command, script):
    script("""sweep scale in [1, 10], seed in 1..3 {
      env STEADY(pay = scale * seed)
      score = evaluate(random, episodes = 1)
    }
    export results to "results.csv"
    report results to "results.html"
    """)
    status, out, _ = command("run lab/a.pbrl --jobs 1")
    assert status == 0
    assert out.split("\n")[2].split() == ["10", "score.return", "3", "80", "-19.366", "to", "179.37", "0"]
    rows = [row for row in table("lab/results.csv") if row["measure"] == "score.return"]
    assert [(row["scale"], row["n"], float(row["mean"])) for row in rows] == [("1", "3", 8), ("10", "3", 80)]
    assert "score.return" in Path("lab/results.html").read_text()


@pytest.fixture
def scheduler(tmp_path):
    """The address of a real scheduler on loopback, with two workers that each have a folder of their own."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as cluster:
        workers = []
        try:
            for name in ("one", "two"):
                (tmp_path / name).mkdir()
                flags = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
                flags += ["--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path / name}"]
                start = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *flags]
                workers.append(subprocess.Popen(start, cwd=tmp_path / name, stderr=subprocess.DEVNULL))
            cluster.wait_for_workers(2, timeout=120)
            yield cluster.scheduler_address
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_needs_no_shared_files(command, script, scheduler, monkeypatch):
    from distributed import Client

    script("""env STEADY(pay = 3)
    sweep seed in 0..1 {
      logs = collect(episodes = 2, truth = "r.pbrl")
      export logs to "logs-{seed}.csv"
    }""")
    Path("lab/r.pbrl").write_text("reward r { otherwise -> 2 }")
    submit, pending = Client.submit, []

    def with_home_out_of_reach(*arguments, **keywords):
        pending.append(Path("lab").rename("away"))
        future = submit(*arguments, **keywords)
        future.result()
        shutil.move(pending.pop(), "lab")
        return future

    monkeypatch.setattr(Client, "submit", with_home_out_of_reach)
    status, _, err = command(f"run lab/a.pbrl --cluster {scheduler} --jobs 1 --set seed=0")
    assert status == 0, err
    monkeypatch.setattr(Client, "submit", submit)
    status, _, err = command(f"run lab/a.pbrl --cluster {scheduler} --set seed=0..2")
    assert status == 0 and "2 of 3 cells to do" in err
    assert [row["logs.return"] for row in table("runs/a/cells.csv")] == ["8.0"] * 3
    assert len(table("lab/logs-2.csv")) == 8
    assert Run("runs/a/seed=2/logs").environment.folder == str(Path("lab").resolve())
