import json
import sys
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer
from own_envs import Offset

from pbrl_tui.engine.runs import create, execute
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Collect, Environment
from pbrl_tui.store.run import Run
from pbrl_tui.store.tables.episodes import read_episodes

pytestmark = pytest.mark.filterwarnings("ignore:.*is (set to )?None:UserWarning")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return tmp_path / "minari"


def foreign(observations, actions, **described):
    ends = {"terminations": [False, True], "truncations": [False, False]}
    buffer = EpisodeBuffer(id=0, seed=5, observations=observations, actions=actions, rewards=[1.0, 2.0], **ends)
    minari.create_dataset_from_buffers("lab/log-v0", [buffer], **described)


def test_a_run_goes_out_and_comes_back_the_same(command):
    run = create(Collect(episodes=3), Environment(id="own_envs:Offset", horizon=4, info=("x",)), Path("run"))
    execute(run)
    assert command("export run --minari lab/offset-v0").status == 0
    dataset = minari.load_dataset("lab/offset-v0")
    assert (dataset.action_space, dataset.total_steps) == (Offset.action_space, 12)
    assert "lab/offset-v0" in minari.list_local_datasets()
    back, own = read_episodes("lab/offset-v0"), run.episodes.recording()
    assert (back.features, back.horizon) == (own.features, 4)
    for theirs, ours in zip(back.episodes, own.episodes, strict=True):
        assert np.array_equal(theirs.rows, ours.rows)
        assert (theirs.seed, theirs.rewards.tolist()) == (ours.seed, ours.rewards.tolist())
    assert "already exists" in command("export run --minari lab/offset-v0").err
    assert "not a Minari id" in command("export run --minari ../offset").err


def test_a_foreign_data_set_gets_its_tasks_names_and_horizon(root):
    foreign(np.arange(12, dtype=np.float32).reshape(3, 4), np.array([1, 0]), env=gymnasium.make("CartPole-v1"))
    recording = read_episodes(root / "lab/log-v0")
    (episode,) = recording.episodes
    assert (recording.features.names, recording.horizon) == (("x", "x_dot", "theta", "theta_dot", "action"), 500)
    assert episode.rows.tolist() == [[0, 1, 2, 3, 1, 4, 5, 6, 7], [4, 5, 6, 7, 0, 8, 9, 10, 11]]
    assert (episode.terminated, episode.seed, episode.rewards.tolist()) == (True, 5, [1, 2])


def test_dict_observations_keep_their_names_and_nan_is_refused():
    box = gymnasium.spaces.Box(-9, 9, (1,))
    space = gymnasium.spaces.Dict(goal=box, hand=box)
    observations = {"goal": np.ones((3, 1)), "hand": np.array([[0], [1], [np.nan]])}
    foreign(observations, np.zeros((2, 1)), observation_space=space, action_space=box)
    with pytest.raises(InputError, match=r"next\.hand is nan at step 1 of episode 0"):
        read_episodes("lab/log-v0")


@pytest.mark.parametrize("kind", [gymnasium.spaces.Dict, gymnasium.spaces.Tuple])
def test_large_seeds_column_rewards_and_actions_in_parts_make_a_whole_run(command, kind):
    box, named = gymnasium.spaces.Box(-9, 9, (2,)), kind is gymnasium.spaces.Dict
    parts, done = {"grip": gymnasium.spaces.Discrete(2), "move": box}, {"grip": np.array([1, 0]), "move": np.eye(2)}
    ends = {"terminations": np.array([[False], [True]]), "truncations": np.zeros((2, 1), bool)}
    actions = done if named else tuple(done.values())
    buffers = [
        EpisodeBuffer(i, 2**64 - 1 - i, None, np.full((3, 2), i), actions, np.array([[i], [2.0]]), **ends)
        for i in range(3)
    ]
    space = kind(parts if named else parts.values())
    minari.create_dataset_from_buffers("lab/log-v0", buffers, observation_space=box, action_space=space)
    assert command("teach --from lab/log-v0 --teacher oracle --labels 2 --out run").status == 0
    run = Run("run")
    episode, (grip, move) = run.episodes[1], ("grip", "move") if named else (0, 1)
    assert run.features.acted == (f"action_{grip}", f"action_{move}_0", f"action_{move}_1")
    assert episode.rows.tolist() == [[1, 1, 1, 1, 0, 1, 1], [1, 1, 0, 0, 1, 1, 1]]
    assert (episode.seed, episode.rewards.tolist(), episode.terminated) == (2**64 - 2, [1, 2], True)


def test_a_data_set_cannot_make_us_build_its_environment(root):
    foreign(np.zeros((3, 4), np.float32), np.array([1, 0]), env=gymnasium.make("CartPole-v1"))
    path = root / "lab/log-v0/data/metadata.json"
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "action_space"}))
    with pytest.raises(InputError, match="does not state its spaces"):
        read_episodes("lab/log-v0")


def test_without_the_extra_the_message_says_what_to_install(command, monkeypatch):
    execute(create(Collect(episodes=1), Environment(id="own_envs:OwnSlider-v0"), Path("run")))
    monkeypatch.setitem(sys.modules, "minari", None)
    assert "pip install 'minari[hdf5]'" in command("export run --minari lab/slider-v0").err
