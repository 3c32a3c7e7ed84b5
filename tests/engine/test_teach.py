import json
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from own_envs import Slider

from pbrl_tui.agents.policy import Policy
from pbrl_tui.engine.evaluate import returns, rollouts, validation_seeds
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.engine.trainer import VALIDATION_EPISODES
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.probe import probe
from pbrl_tui.errors import RunError
from pbrl_tui.settings import Environment, Teach
from pbrl_tui.store.files import load_arrays
from pbrl_tui.store.run import Run

SLIDER = Environment(id="own_envs:Slider", horizon=10)
SMALL = "teach own_envs:Slider --set horizon=10 --set evaluation=5 --labels 8 --steps 2400"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


class Engine(threading.Thread):
    def __init__(self, run):
        super().__init__(daemon=True)
        self.folder, self.error = run.folder, None
        self.start()

    def run(self):
        try:
            execute(Run(self.folder))
        except RunError as error:
            self.error = error


def label(run, count):
    """As a person at the screen would."""
    for _ in range(count):
        pair = wait_for(run.labels.waiting)[0]
        run.labels.answer(pair.id, float(pair.left.episode % 2), "tester")


@pytest.mark.parametrize("learner", ["smooth", "paper"])
def test_a_seed_gives_the_same_rules_and_so_does_the_runs_script(command, learner):
    for seed, out in ((3, "a"), (3, "b"), (4, "c")):
        assert command(f"{SMALL} --teacher mistake --learner {learner} --seed {seed} --out {out}").status == 0
    assert command("run a/experiment.pbrl --out d").status == 0
    a, b, c, d = (next(Path(out).rglob("reward.pbrl")).read_bytes() for out in "abcd")
    assert a == b == d != c


@pytest.mark.parametrize("teacher", ["noisy", "myopic", "skip", "equal"])
def test_each_simulated_teacher_spends_the_budget_on_clips(command, teacher):
    done = command(f"{SMALL} --teacher {teacher} --set clip=4 --out a --json")
    assert json.loads(done.out)["labels"] == 8
    pairs = Run("a").labels.offered()
    assert {(clip.length, clip.start + 4 <= 10) for pair in pairs for clip in (pair.left, pair.right)} == {(4, True)}


def test_the_environments_reward_reaches_neither_learner_nor_agent(command, monkeypatch):
    Path("truth.pbrl").write_text("reward far {\n  otherwise -> abs(obs_0)\n}\n")
    line = f"{SMALL} --teacher oracle --set truth=truth.pbrl"
    assert command(f"{line} --out a").status == 0
    step = Slider.step
    monkeypatch.setattr(Slider, "step", lambda *given: (lambda r: (r[0], np.nan, *r[2:]))(step(*given)))
    assert command(f"{line} --out b").status == 0
    assert np.isnan(Run("b").episodes[0].own_return)
    assert Path("a/reward.pbrl").read_bytes() == Path("b/reward.pbrl").read_bytes()
    for ours, theirs in zip(
        Policy.load(Path("a/policy.npz")).layers, Policy.load(Path("b/policy.npz")).layers, strict=True
    ):
        assert np.array_equal(ours, theirs)


def test_the_policy_kept_is_the_best_by_the_final_rules(tmp_path):
    run = create(Teach(teacher="oracle", labels=8, steps=4000, evaluation=0), SLIDER, tmp_path)
    assert execute(run)["steps"] == 4000
    trials, (task, profile, *_) = run.metric("trial_return"), probe(SLIDER)
    assert len(trials) > 2
    assert min(step for step, _ in trials) >= run.versions.latest().step
    with closing(Copies(task, profile)) as copies:
        episodes = rollouts(copies, Policy.load(tmp_path / "policy.npz"), validation_seeds(VALIDATION_EPISODES))
    assert returns(task, episodes, run.versions.latest().rules).mean() == max(value for _, value in trials)


def test_labels_pace_the_training_and_a_stopped_run_resumes(tmp_path):
    run = create(Teach(labels=12, steps=5000, evaluation=0), SLIDER, tmp_path)
    engine = Engine(run)
    label(run, 7)
    wait_for(lambda: run.status().state == "waiting" and run.status().step > 2000)
    assert len(wait_for(lambda: run.labels.waiting()[3:] and run.labels.waiting())) == 4
    run.request_stop()
    engine.join()
    stopped = run.status()
    assert (stopped.state, run.labels.used) == ("stopped", 7)
    assert 2000 < stopped.step < 4000
    assert load_arrays(tmp_path / "checkpoint.npz")["step"] == stopped.step

    engine = Engine(run)
    label(run, 5)
    engine.join()
    assert (run.status().state, run.status().step, run.versions.latest().labels) == ("finished", 5000, 12)
    assert len(load_arrays(tmp_path / "checkpoint.npz")["memory/rows"].reshape(-1, 5)) == 5000
    assert len({pair.left.episode > pair.right.episode for pair in run.labels.offered()}) == 2


def test_an_engine_that_hears_nothing_saves_and_leaves(tmp_path):
    run = create(Teach(idle=0.1), SLIDER, tmp_path)
    with pytest.raises(RunError, match="No label came"):
        execute(run)
    assert (run.status().state, run.live, len(run.labels.waiting())) == ("stopped", False, 4)


def test_a_finished_run_takes_more_labels_and_steps(command):
    command(f"{SMALL} --teacher oracle --out a")
    more = json.loads(command("open a --labels 5 --steps 600 --json").out)
    assert (more["labels"], more["steps"], Run("a").versions.latest().labels) == (13, 3000, 13)
    assert json.loads(command("open a --json").out) == more
    assert [each["state"] for each in json.loads(command("runs . --json").out)] == ["finished"]


def test_an_environment_that_raises_loses_nothing(command, monkeypatch):
    calls, push = iter(range(10**9)), Slider.push
    with monkeypatch.context() as patch:
        patch.setattr(Slider, "push", lambda *given: push(*given) if next(calls) < 2600 else 1 / 0)
        done = command(f"{SMALL.replace('2400', '5000')} --teacher oracle --out a")
    assert done.status == 1
    assert "ZeroDivisionError at step" in done.err
    assert "Traceback" not in done.err
    before = Run("a").labels.current()
    assert before
    assert "ZeroDivisionError" in Run("a").status().message
    assert command("open a").status == 0
    assert Run("a").labels.current()[: len(before)] == before


def test_a_long_run_stores_a_falling_share_of_its_episodes(command, monkeypatch):
    monkeypatch.setattr("pbrl_tui.engine.trainer.STORED_IN_FULL", 300)
    command(f"{SMALL} --teacher oracle --out a")
    assert 30 < len(Run("a").episodes) < 90


def test_more_labels_bring_training_to_match_and_a_refusal_changes_nothing(command, tmp_path):
    command(f"{SMALL} --teacher oracle --out 'a b'")
    assert "`pbrl open 'a b'`" in command("open 'a b' --labels 2").out
    assert Run("a b").status().step == 3000
    person = create(Teach(labels=8), SLIDER, tmp_path / "person")
    assert command("open person --labels 5").status == 2
    assert person.settings.labels == 8


def test_a_run_that_learns_nothing_says_why(command):
    Path("e.csv").write_text("episode,x,reward\na,1,0\nb,2,0\nc,3,0\n")
    done = command("teach --from e.csv --teacher oracle")
    assert "ran out after 3 labels" in done.out
    assert "No label chose a side" in done.out


def test_episodes_and_rules_for_another_environment_are_refused(command):
    Path("e.csv").write_text("episode,cos_theta,theta_dot,reward\na,1,0,0\nb,2,0,1\n")
    assert "Name the environment that made" in command("teach cartpole --from e.csv --teacher oracle").err
    Path("r.pbrl").write_text('env "Pendulum-v1"\nreward r {\n  otherwise -> cos_theta\n}\n')
    assert "made for Pendulum-v1, and needs cos_theta" in command("train cartpole --reward r.pbrl").err


def test_an_ignore_is_never_silently_passed_over(command):
    command(f"{SMALL} --teacher oracle --set features=obs_0 --out a")
    rules = Path("a/reward.pbrl")
    rules.write_text(rules.read_text().replace("reward learnt", "ignore obs_0\nreward learnt"))
    for source in ("a/reward.pbrl", "a"):
        assert "still test obs_0" in command(f"train own_envs:Slider --reward {source}").err
