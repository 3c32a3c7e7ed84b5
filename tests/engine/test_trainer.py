"""When training ends, and what it is scored on."""

import json
from pathlib import Path

import pytest

from pbrl_tui.agents.coach.actions import discretise, meanings
from pbrl_tui.engine import trainer
from pbrl_tui.engine.evaluate import fresh_seeds, validation_seeds
from pbrl_tui.engine.stopping import EarlyStopping
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment
from pbrl_tui.store.run import Run

TINY = "awkward_envs:Puck --set width=4 --set evaluation=2 --out run --json"


@pytest.mark.parametrize(("gains_until", "end"), [(0, 3000), (3000, 4000), (10**9, 12_000)])
def test_training_ends_a_third_after_its_last_gain_and_within_its_cap(gains_until, end):
    stopping, step = EarlyStopping(planned=3000, limit=12_000), 0
    while (step := step + 100) < stopping.planned or step == 3000:
        stopping.observe(step, min(step, gains_until))
    assert step == pytest.approx(end, abs=100)


def test_a_gain_of_under_two_percent_over_random_does_not_prolong_training():
    stopping = EarlyStopping(planned=1000, limit=9000)
    stopping.restart(0, random_return=-100, mark=0)
    stopping.observe(900, 2)
    assert stopping.planned == 1000
    stopping.observe(900, 2.1)
    assert stopping.planned == 1200


def test_a_save_in_a_finished_run_refits_and_trains_only_when_asked(command):
    first = json.loads(command(f"teach {TINY} --teacher oracle --labels 4 --set clip=5").out)
    rules = Path("run/reward.pbrl")
    for bound in (2.5, 2.6):
        rules.write_text(rules.read_text().replace("learnt {", f"learnt {{\n  when x > {bound} -> -7"))
        again = json.loads(command("open run --json").out)
        assert (again["state"], again["steps"], again["revision"]) == ("finished", first["steps"], first["revision"])
        assert Run("run").versions.latest().author == "learner"
    more = json.loads(command("open run --steps 100 --json").out)
    assert (more["steps"], more["revision"]) == (first["steps"] + 100, len(Run("run").versions))


def test_a_summary_counts_the_gradient_steps_of_every_sitting(command):
    assert json.loads(command(f"train {TINY} --steps 0").out)["gradient_steps"] == 0
    assert json.loads(command("open run --steps 100 --json").out)["gradient_steps"] == 10
    assert json.loads(command("open run --steps 50 --json").out)["gradient_steps"] == 15


def test_each_seed_is_scored_on_episodes_of_its_own():
    blocks = [{*fresh_seeds(seed, 100)} for seed in (*range(0, 2000, 10), 2**32 - 1)]
    assert len(set().union(*blocks)) == 100 * len(blocks)
    assert max(map(max, blocks)) + 100_000 < min(validation_seeds(trainer.VALIDATION_EPISODES))


def test_acrobots_captions_say_which_way_its_joint_turns():
    task = Task(Environment(id="acrobot"))
    env = task.make().unwrapped
    env.reset(seed=0)
    env.state[:] = 0
    env.step(meanings(env, discretise(task.actions, 3).grid).index("anticlockwise"))
    assert env.state[1] > 0  # drawn at (sin θ, -cos θ), so a growing angle turns anticlockwise
