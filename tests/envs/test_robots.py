"""MuJoCo tasks: their names, their pictures and their suites. A suite's tests skip where it is not installed."""

import json
import os
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import ImageColor

from pbrl_dsl import Rules
from pbrl_tui import RuleReward
from pbrl_tui.engine.create import create
from pbrl_tui.envs import headless, load, suites
from pbrl_tui.envs.names import name_spaces
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.envs.view import View, look
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Train
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_environment
from pbrl_tui.tui.render import RenderRequest, camera

headless.prepare()
scene = pytest.importorskip("pbrl_tui.envs.robots.scene")
PANE = RenderRequest(0, 0, 0, 1, 16, 38, other=False)


def needing(module, *values):
    return pytest.param(*values, marks=pytest.mark.skipif(not find_spec(module), reason=f"{module} is not installed"))


def task_of(name, **settings):
    return Task(Environment(id=name, **settings))


def filmed(task, request=PANE, seed=0):
    """A random episode as a pane's samples. It is replayed, so drawing must leave the simulation as it was."""
    rng = np.random.default_rng(seed)
    with closing(EpisodeRecorder(task)) as plain, closing(EpisodeRecorder(task, render=True)) as drawing:
        episode = plain.play(lambda _: task.random_action(rng), seed)
        assert look(drawing, camera.view(request))
        return np.array(list(camera.scene(frames(drawing, episode), request)))


def showing(film, *colours):
    """Where each frame has one of these colours."""
    return np.any([(film == ImageColor.getrgb(colour)).all(axis=-1) for colour in colours], axis=0)


def test_a_users_own_robot_is_named_from_its_model():
    assert " ".join(task_of("own_robot:Arm").features.names) == (
        "shoulder_dot elbow_dot cos_elbow finger_x finger_y finger_z wedge_x wedge_y marker_x marker_y obs_10 "
        "shoulder_motor elbow_motor"
    )


@pytest.mark.parametrize(
    ("name", "places"),
    [
        ("Ant-v5", {0: "torso_z", 5: "hip_1", 13: "torso_vx", 32: "torso_contact_fz"}),
        ("Reacher-v5", {0: "cos_joint0", 4: "target_x", 8: "fingertip_from_target_dx"}),
        ("Humanoid-v5", {5: "abdomen_z_angle"}),
        ("Hopper-v5", {0: "z", 5: "vx"}),
        needing("dm_control", "dmc:walker-walk", {14: "torso_z", 15: "torso_vz", 16: "torso_vx"}),
        needing("dm_control", "dmc:quadruped-walk", {44: "torso_vx", 47: "torso_upright"}),
        needing("dm_control", "dmc:humanoid_CMU-stand", {0: "lfemurrz"}),
        needing("metaworld", "metaworld:door-open", {0: "hand_x", 4: "object_x", 36: "goal_x"}),
        needing("gymnasium_robotics", "FetchPush", {3: "goal_x", 6: "hand_x", 9: "object_x"}),
        needing("gymnasium_robotics", "PointMaze_UMaze", {2: "goal_x", 6: "ball_vx"}),
        needing("gymnasium_robotics", "AntMaze_UMaze", {2: "goal_x", 4: "torso_z"}),
        needing("highway_env", "highway_env:highway-fast-v0", {3: "ego_vx", 6: "car1_x"}),
    ],
)
def test_features_have_real_names(name, places):
    observed = task_of(name).features.observed
    assert {place: observed[place] for place in places} == places


def test_naming_leaves_the_simulation_as_it_was():
    def after_a_step(env):
        return env.step(np.ones(8, np.float32))[0]

    plain, named = (gymnasium.make("Ant-v5") for _ in range(2))
    plain.reset(seed=0), named.reset(seed=0)
    RuleReward(named, Rules.parse("reward r {\n  otherwise -> torso_vx\n}\n"))
    assert np.array_equal(after_a_step(plain), after_a_step(named))


def test_rules_may_use_either_a_name_or_its_position():
    def reward(value):
        env = RuleReward(gymnasium.make("Ant-v5"), Rules.parse(f"reward r {{\n  otherwise -> {value}\n}}\n"))
        env.reset(seed=0)
        return env.step(np.full(8, 0.5, np.float32))[1]

    assert reward("next.obs_13 + action_0") == reward("next.torso_vx + hip_4_motor") != 0.5


def test_a_run_that_recorded_positional_names_trains_and_replays(command):
    Path("old.pbrl").write_text("reward r {\n  otherwise -> -abs(obs_3) - abs(action_0)\n}\n")
    outcome = command("train own_robot:Arm --reward old.pbrl --steps 0 --set evaluation=2 --out run --json")
    assert json.loads(outcome.out)["success"] == 1  # from `success` in its info
    run = Run("run")
    assert {"obs_3", "action_0", "finger_y"} <= {*run.features.names}
    with closing(EpisodeRecorder(Task(run.environment), render=True)) as recorder:
        assert len(list(frames(recorder, run.episodes[0], None, run.features.columns))) == 21


def test_a_matrix_takes_row_and_column_names():
    spaces = gymnasium.spaces.Box(-1, 1, (3, 4)), gymnasium.spaces.Discrete(2)
    rows, columns = ["me", "near", "far"], ["x", "y", "vx", "vy"]
    declared = name_spaces(*spaces, {"observation_rows": rows, "observation_columns": columns})
    assert declared.observed[3:6] == ("me_vy", "near_x", "near_y")
    assert name_spaces(*spaces, {}, rows + columns) == declared


@pytest.mark.parametrize("goal", [(0.2, 0, 0), (3, -2, 0)])
def test_a_tiny_goal_and_an_object_show_under_the_arm_or_far_from_it(goal):
    film = filmed(task_of("own_robot:Arm", args={"goal": goal}))
    assert film.shape == (21, 32, 76, 3)
    for colours in ([scene.GOAL], [scene.SMALL_OBJECT, scene.OBJECT], scene.LIMBS + scene.FAR_LIMBS):
        assert showing(film, *colours).any(axis=(1, 2)).all()


@pytest.mark.parametrize(
    "name",
    [
        "Pusher-v5",
        "Reacher-v5",
        needing("dm_control", "dmc:reacher-hard"),
        needing("metaworld", "metaworld:door-open"),
        needing("gymnasium_robotics", "FetchReach"),
        needing("gymnasium_robotics", "PointMaze_Large"),
    ],
)
def test_a_goal_never_vanishes(name):
    assert showing(filmed(task_of(name, horizon=40)), scene.GOAL).sum(axis=(1, 2)).min() >= 8


def test_a_hopper_stands_whole_on_a_floor_that_passes_as_it_travels():
    with closing(EpisodeRecorder(task_of("Hopper-v5"), render=True)) as recorder:
        recorder.reset(0)
        simulated, film = recorder.env.unwrapped, []
        for metres in (0, 0.3, 20):
            simulated.set_state(simulated.data.qpos + np.eye(6)[0] * metres, simulated.data.qvel)
            recorder.step(np.zeros(3))
            film.append(recorder.frame())
    film = np.array(film)
    for frame in film:
        heights, columns = zip(
            *(np.argwhere(showing(frame, limb)).mean(axis=0) for limb in scene.LIMBS[:4]), strict=True
        )
        assert list(heights) == sorted(heights)
        assert np.allclose(columns, 160, atol=16)
    marks = showing(film, scene.MARK)
    assert marks.any(axis=(1, 2)).all() and (marks[0] != marks[1]).sum() > marks[0].sum() / 2
    assert list(lengths := showing(film, scene.TRAIL).sum(axis=(1, 2))) == sorted(set(lengths))


def test_half_a_turn_shows_the_other_side():
    front, back = (filmed(task_of("Hopper-v5"), PANE._replace(turn=turn))[-1] for turn in (0, 180))
    foot = [np.argwhere(showing(frame, scene.LIMBS[3]))[:, 1].mean() - 37.5 for frame in (front, back)]
    assert foot[0] > 1 and foot[1] < -1


def test_only_a_mujoco_task_has_views():
    with closing(EpisodeRecorder(task_of("FoodLava"), render=True)) as recorder:
        assert not look(recorder, View())


def test_the_environments_own_picture_is_drawn_at_each_size_asked_for():
    if os.environ["MUJOCO_GL"] not in ("egl", "osmesa"):
        pytest.skip("there is no OpenGL")
    with closing(EpisodeRecorder(task_of("Hopper-v5"), render=True)) as recorder:
        recorder.reset(0)
        for width, height in ((60, 40), (700, 80)):
            look(recorder, View(width, height, own=True))
            frame = recorder.frame()
            assert frame.shape == (height, width, 3) and len(np.unique(frame)) > 30


def test_there_is_video_with_no_opengl(tmp_path):
    command = [sys.executable, "-c", "from pbrl_tui.cli import main; main()", "doctor", "Hopper-v5", "--json"]
    done = subprocess.run(command, env=os.environ | {"MUJOCO_GL": "off"}, capture_output=True, cwd=tmp_path, check=True)
    assert [each["level"] for each in json.loads(done.stdout)["findings"] if each["topic"] == "rendering"] == ["ok"]


@pytest.mark.parametrize(
    ("name", "extra"), [("dmc:walker-walk", "dmc"), ("metaworld:reach", "metaworld"), ("FetchSlide-v9", "robotics")]
)
def test_a_missing_suite_gives_its_install_command(monkeypatch, name, extra):
    for module in (suites, load):
        monkeypatch.setattr(module, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=rf"pip install 'pbrl-tui\[{extra}\]'"):
        task_of(name)


SUITES = [needing("dm_control", "dmc:walker-walk"), needing("metaworld", "metaworld:door-open")]


@pytest.mark.parametrize("name", SUITES)
def test_a_suites_episodes_vary_with_the_seed_and_repeat_from_it(name):
    task = task_of(name, horizon=10)
    with closing(EpisodeRecorder(task)) as recorder:
        first, other, again = (recorder.play(lambda _: np.ones(task.actions.shape), seed).rows for seed in (1, 2, 1))
        assert set(recorder.info) <= {"success"}
    assert np.array_equal(first, again)
    place = task.features.columns.index("goal_x" if "door" in name else "torso_sin")
    assert first[0, place] != other[0, place]


@pytest.mark.parametrize("name", SUITES)
def test_a_suite_needs_no_trust_and_suggests_its_nearest_task(name, tmp_path, monkeypatch):
    run = create(Train(), Environment(id=name.upper(), horizon=10), tmp_path / "run")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    assert trusted_environment(run).id == name
    with pytest.raises(InputError, match=name.partition(":")[2]):
        task_of(name[:-1])


def test_the_close_view_widens_to_hold_all_that_moves():
    pictures = np.zeros((20, 400, 400, 3), np.uint8)
    for step, picture in enumerate(pictures):
        picture[30:70, 100 + 8 * step :][:, :40] = (0, 255, 0)
        picture[330:370, 100 + 8 * step :][:, :60] = (0, 0, 255)
    film = np.array(list(camera.film(pictures, PANE._replace(other=True), "Anything-v0")))[1:]
    assert all(showing(film, colour).any(axis=(1, 2)).all() for colour in ("#00ff00", "#0000ff"))
