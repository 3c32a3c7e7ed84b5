"""Each of these faults has hurt users of similar tools."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from own_envs import Pixels, Slider

from pbrl_dsl import Rules
from pbrl_tui import RuleReward
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import RunError
from pbrl_tui.settings import Environment, Teach
from pbrl_tui.store.files import load_arrays
from pbrl_tui.store.run import CHECKPOINT, Run

QUICK = "--set horizon=20 --set evaluation=0 --steps 2400 --set updates=1 --set width=8 --out run --json"
RULES = "reward r {\n  when ended -> -3\n  otherwise -> action_0 + 100 * next.obs_1\n}\n"


def remembered(folder):
    """The replay buffer as training left it, in the order of the steps of one copy of the environment."""
    saved = load_arrays(Path(folder, CHECKPOINT))
    names = ("rows", "rewards", "dones", "actions", "observations", "next_observations")
    return {name: saved[f"memory/{name}"][:, 0] for name in names}


@pytest.fixture
def trained(command):
    Path("r.pbrl").write_text(RULES)
    outcome = command(f"train own_envs:Slider --env-arg edge=1.5 --reward r.pbrl {QUICK}")
    assert json.loads(outcome.out)["state"] == "finished"
    return remembered("run")


def test_the_last_transition_holds_the_final_observation_not_the_reset_one(trained):
    ends = trained["dones"] > 0
    time, next_time = trained["rows"][ends][:, [1, 4]].T
    assert ends.sum() > 5
    assert (next_time == time + 1).all()
    assert (trained["next_observations"][ends, 1] > trained["observations"][ends, 1]).all()
    assert all(episode.rows[-1, 4] == len(episode) for episode in Run("run").episodes.recording().episodes)


def test_stored_actions_are_scored_in_the_environments_units(trained):
    going = trained["dones"] == 0
    assert np.abs(trained["actions"]).max() <= 1
    in_units = 12 + 2 * trained["actions"][going, 0]
    np.testing.assert_allclose(trained["rewards"][going], in_units + 100 * trained["rows"][going, 4], atol=1e-3)


def test_training_from_saved_rules_asks_for_no_labels(trained):
    run = Run("run")
    assert (run.labels.offered(), len(run.versions)) == ([], 1)


def test_a_reloaded_reward_has_the_scale_that_training_saw(command):
    assert command(f"teach own_envs:Slider --env-arg edge=1.5 --teacher oracle --labels 30 {QUICK}").status == 0
    command("export run --rules saved.pbrl")
    memory, env = remembered("run"), RuleReward(Slider(edge=1.5), "saved.pbrl", Run("run").settings.gamma)
    again, endings = [], 0
    for x, time, action, *_ in memory["rows"]:
        env.unwrapped.start = lambda x=x: x
        env.reset()
        for _ in range(int(time)):
            env.step(np.array([12.0]))
        _, reward, terminated, *_ = env.step(np.array([action]))
        again.append(reward)
        endings += terminated
    assert endings
    assert len(set(again)) > 2
    assert np.array_equal(np.float32(again), memory["rewards"])


@pytest.mark.parametrize("learner", ["smooth", "paper"])
@pytest.mark.parametrize("prefer", [min, max])
def test_the_labels_decide_whether_episodes_should_drag_on(command, learner, prefer):
    rng = np.random.default_rng(0)
    rows = [f"{n},{rng.random():.2f},{int(step == n - 1)},30\n" for n in range(2, 22) for step in range(n)]
    Path("e.csv").write_text("episode,x,terminated,horizon\n" + "".join(rows))
    pairs = [rng.choice(np.arange(2, 22), 2, replace=False) for _ in range(60)]
    Path("l.csv").write_text(
        "left,right,preference\n" + "".join(f"{a},{b},{int(prefer(a, b) == a)}\n" for a, b in pairs)
    )
    rules = Rules.parse(command(f"fit e.csv l.csv --learner {learner}").out)

    def earned(steps):
        """The discounted return, as an agent gets it, of ending the episode after this many steps."""
        env = RuleReward(Slider(), rules, 0.9, names=["x", "time"])
        env.reset(seed=0)
        total = 0
        for step in range(steps):
            env.unwrapped.edge = -1 if step == steps - 1 else None
            total += 0.9**step * env.step(np.array([12.0]))[1]
        return total

    assert max([3, 15], key=earned) == prefer(3, 15)


@pytest.mark.parametrize("learner", ["smooth", "paper"])
def test_no_noise_is_fitted_when_every_pair_ties(command, learner):
    rng = np.random.default_rng(0)
    Path("e.csv").write_text(
        "episode,x,y\n" + "".join(f"{i // 10},{rng.random()},{rng.random()}\n" for i in range(200))
    )
    Path("l.csv").write_text("left,right,preference\n" + "".join(f"{i},{j},tie\n" for i in range(20) for j in range(i)))
    (only,) = Rules.parse(command(f"fit e.csv l.csv --learner {learner}").out).rules
    assert only.constant == 0


@pytest.mark.parametrize("name", ["Unseeded", "Pixels"])
def test_every_pair_offered_can_be_played_as_it_happened(tmp_path, name):
    environment = Environment(id=f"own_envs:{name}", horizon=12, info=("x",))
    run = create(Teach(labels=12, steps=3000, idle=0.1, evaluation=0, width=8), environment, tmp_path / "run")
    shown, painter = 0, Pixels()
    with closing(EpisodeRecorder(Task(run.environment), render=True)) as recorder:
        while run.labels.used < 12:
            with pytest.raises(RunError, match="No label came"):
                execute(run)
            for pair in run.labels.waiting():
                for episode in (run.episodes[clip.episode] for clip in (pair.left, pair.right)):
                    pictures = list(frames(recorder, episode))
                    assert len(pictures) == len(episode) + 1
                    for picture, painter.x in zip(
                        pictures[1:], run.features.named(episode.rows)["info_x"], strict=True
                    ):
                        assert np.array_equal(picture > 127, painter.render() > 127)
                    shown += 1
                run.labels.answer(pair.id, pair.id % 2, "tester")
    assert shown == 24
