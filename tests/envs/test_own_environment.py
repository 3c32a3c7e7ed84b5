import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import own_envs
import pytest
from terminal import PBRL, Terminal

from pbrl_tui import RuleReward, load_policy
from pbrl_tui.data.recording import rewards
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment
from pbrl_tui.store.run import Run


def findings(command, arguments):
    outcome = command(f"doctor {arguments} --json")
    return {finding["topic"]: finding for finding in json.loads(outcome.out)["findings"]}, outcome.status


@pytest.mark.parametrize(
    ("name", "horizon"),
    [("own_envs:OwnSlider-v0", 9), ("own_envs:make_slider", 7), ("own_envs:Slider", 500), (own_envs.__file__, 9)],
)
def test_each_way_to_name_an_environment_takes_arguments(name, horizon):
    task = Task(Environment(id=name, args={"gain": 3}))
    assert (task.make().unwrapped.gain, task.horizon) == (3, horizon)


@pytest.mark.parametrize(
    ("name", "extra", "message"),
    [
        ("own_envs:Slidr", {}, "Did you mean Slider"),
        ("no_such_module:Thing", {}, "could not be imported"),
        ("nowhere.py", {}, "no file"),
        ("own_envs:Slider", {"args": {"speed": 1}}, "speed"),
        ("own_envs:Slider", {"names": ("a",)}, "give 2 or 3"),
        ("own_envs:Slider", {"names": ("a", "a")}, "Two features"),
    ],
)
def test_a_mistake_in_naming_it_is_explained(name, extra, message):
    with pytest.raises(InputError, match=message):
        Task(Environment(id=name, **extra))


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("own_envs:Nested", "arm_jointPos_0 arm_jointPos_1 mode pair_0 pair_1 action_0 action_1"),
        ("own_envs:Offset", "obs action"),
        ("own_envs:Switches", "obs_0_0 obs_0_1 obs_1_0 obs_1_1 action_0 action_1 action_2"),
        ("blackjack", "player_sum dealer_card usable_ace action"),
    ],
)
def test_spaces_keep_their_names_and_random_actions_cover_them(name, features):
    task, rng = Task(Environment(id=name)), np.random.default_rng(0)
    assert task.features.names == tuple(features.split())
    actions = np.array([task.random_action(rng) for _ in range(60)]).reshape(60, -1)
    assert [actions.min(axis=0).tolist(), actions.max(axis=0).tolist()] == [task.actions.low, task.actions.high]


def test_discrete_features_are_the_numbers_that_the_environment_uses():
    with closing(EpisodeRecorder(Task(Environment(id="own_envs:Offset", horizon=9)))) as recorder:
        assert recorder.play(lambda _: 7, seed=0).rows[-1].tolist() == [14, 7, 14]


@pytest.mark.parametrize(
    "case", ["Nested", "Offset", "Switches", "Pixels --set info=x", "Chatty --set names='Place (m),time'"]
)
def test_teaching_gives_a_policy_and_rules_that_work_on_the_bare_environment(command, case):
    options = "--teacher oracle --labels 12 --steps 0 --set horizon=25 --set evaluation=1 --out run --json"
    outcome = command(f"teach own_envs:{case} {options}")
    assert json.loads(outcome.out)["state"] == "finished"

    run, env = Run("run"), RuleReward(getattr(own_envs, case.split()[0])(), "run")
    episode, actions = run.episodes[0], Task(run.environment).actions
    observation, _ = env.reset(seed=episode.seed)
    assert env.action_space.contains(load_policy("run").predict(observation)[0])
    taken = episode.rows[:, len(run.features.observed) :][:, : len(actions.low)]
    learnt = rewards(run.versions.latest().rules, run.episodes.recording(1).steps())[1]
    assert env.rules.needs
    assert [env.step(actions.build(action))[1] for action in taken] == learnt.tolist()


def test_metrics_reach_tensorboard(command):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    options = "--steps 0 --set evaluation=0 --set tensorboard=true --out run"
    assert command(f"train own_envs:OwnSlider-v0 {options}").status == 0
    (events,) = Path("run").rglob("events.out.tfevents*")
    logged = EventAccumulator(str(events)).Reload().Scalars("trial_return")
    np.testing.assert_allclose([(each.step, each.value) for each in logged], Run("run").metric("trial_return"), 1e-5)


def test_doctor_passes_a_sound_environment(command):
    found, status = findings(command, "own_envs:Pixels --set info=x --set horizon=20")
    assert status == 0
    assert {"observations", "actions", "horizon", "rendering", "repeatability", "speed"} <= found.keys()
    assert all(found[topic]["level"] == "ok" for topic in ("horizon", "features", "rendering", "repeatability"))


@pytest.mark.parametrize(
    ("name", "topic", "fix", "status"),
    [
        ("Chatty", "horizon", "--set horizon", 0),
        ("Slider", "features", "--set names", 0),
        ("Slider", "rendering", "rgb_array", 0),
        ("Pixels", "features", "--set info", 0),
        ("Unseeded", "repeatability", "np_random", 0),
        ("Diverging", "stepping", "finite", 1),
        ("OldStyle", "stepping", "terminated, truncated", 1),
    ],
)
def test_doctor_has_a_fix_for_each_finding(command, name, topic, fix, status):
    found, exit_status = findings(command, f"own_envs:{name}")
    assert fix in found[topic]["fix"]
    assert exit_status == status


def test_doctor_checks_the_terminal():
    with Terminal([PBRL, "doctor"], (70, 24), env={"TERM": "xterm"}) as terminal:
        assert terminal.exit_status() == 1
        assert "70x24 is too small" in terminal.text
        assert "TERM=xterm-256color" in terminal.text


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_doctor_checks_passthrough_in_tmux(tmp_path_factory):
    tmux = ["tmux", "-S", str(tmp_path_factory.mktemp("tmux") / "s"), "-f", "/dev/null"]
    script = f"{PBRL} doctor; tmux set -g allow-passthrough on; {PBRL} doctor; read line"
    try:
        with Terminal([*tmux, "new-session", script], (100, 30)) as terminal:
            terminal.wait("passthrough is on")
            assert "passthrough is off" in terminal.text
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
