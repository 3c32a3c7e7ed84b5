"""`pbrl play`: on screen and as a GIF."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from terminal import PBRL, Terminal

from pbrl_tui.agents.policy import Policy, Standardiser
from pbrl_tui.data.episodes import Episode
from pbrl_tui.engine.create import create
from pbrl_tui.envs.task import Task
from pbrl_tui.explain.step_rewards import StepRewards
from pbrl_tui.report import gif
from pbrl_tui.settings import Environment, Train
from pbrl_tui.store.run import POLICY

ENVS = Path(__file__).parents[1] / "awkward_envs.py"
RULES = """pbrl 2
reward r {
  when ended -> -1
  when x > 2.9 -> 5
  otherwise -> 2 * x
               - 0.5 * push
}
"""


def pusher(folder, name="Puck", rules=RULES, **environment):
    """A run whose agent always pushes right."""
    (folder / "given.pbrl").write_text(rules)
    settings = Train(reward=str(folder / "given.pbrl") if rules else None)
    run = create(settings, Environment(id=f"{ENVS}:{name}", **environment), folder / "run")
    task, one = Task(run.environment), np.ones(1, np.float32)
    layers = [np.zeros((2, 1), np.float32), np.array([20, 0], np.float32)]
    Policy(task.observations, task.actions, Standardiser(0 * one, one), layers).save(run.folder / POLICY)
    return run


def contents(run):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in run.folder.iterdir()}


def puck_places(path):
    with Image.open(path) as image:
        return [int(np.asarray(each.convert("L"))[10].argmax()) for each in ImageSequence.Iterator(image)]


def test_a_step_is_explained_by_its_rule_and_terms_and_the_ending_by_the_steps_left(tmp_path):
    earned = StepRewards(pusher(tmp_path), Episode(np.array([[1, 1, 3], [3, 1, 3.0]]), terminated=True))
    assert earned.at(0) == (1.5, 1.5, "rule 3: otherwise", [(2, "2 * x"), (-0.5, "-0.5 * push")])
    assert earned.at(1) == (5, 6.5, "rule 2: when x > 2.9", [])
    assert earned.at(2) == (-1, 6.5 - 18, "rule 1: when ended, for the 18 steps left", [])


@pytest.mark.parametrize("rules", [RULES, ""], ids=["rules", "own reward"])
def test_a_gif_shows_the_kept_policy_and_leaves_the_run_as_it_was(tmp_path, command, rules):
    run = pusher(tmp_path, rules=rules)
    before = contents(run)
    assert command("play run --out agent.gif --episodes 2") == (0, "GIF: agent.gif\n", "")
    places = puck_places("agent.gif")
    assert len(places) == 2 * 21
    for episode in (places[:21], places[21:]):
        assert episode == sorted(episode)
        assert episode[0] < episode[-1]
    assert places[0] != places[21]
    assert contents(run) == before


def test_a_gif_stops_at_its_greatest_length_and_says_so(tmp_path, command, monkeypatch):
    pusher(tmp_path)
    monkeypatch.setattr(gif, "MAX_FRAMES", 30)
    assert "stops after 30 frames" in command("play run --out agent.gif --episodes 3").err
    assert len(puck_places("agent.gif")) == 30
    assert command("play run --out whole.gif").err == ""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--out mine.gif", "exists already"),
        ("--out agent.mp4", "must end in .gif"),
        ("--out absent/agent.gif", "no folder absent"),
        ("", "needs a terminal"),
    ],
)
def test_what_cannot_be_done_is_refused_and_no_file_is_replaced(tmp_path, command, words, cause):
    pusher(tmp_path)
    Path("mine.gif").write_text("my own")
    status, _, message = command(f"play run {words}")
    assert (status, cause in message) == (2, True)
    assert Path("mine.gif").read_text() == "my own"


def test_a_wrong_gauge_is_refused_before_the_run_starts(command):
    status, _, message = command("train pendulum --set gauges=thta_dot --out run")
    assert (status, "Did you mean theta_dot" in message, Path("run").exists()) == (2, True, False)


def test_a_run_with_no_agent_says_how_to_train_one(tmp_path, command):
    (pusher(tmp_path).folder / POLICY).unlink()
    assert "has no agent" in command("play run --out agent.gif").err


def test_a_strangers_environment_is_not_run(tmp_path, command, monkeypatch):
    shutil.copytree(pusher(tmp_path).folder, "copy")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "stranger"))
    assert "not agreed" in command("play copy --out agent.gif").err
    assert not Path("agent.gif").exists()


def test_a_lone_copy_is_played_only_while_no_engine_has_it(tmp_path, command):
    run = pusher(tmp_path, "Licensed", copies=1)
    with run.claim():
        assert "only copy" in command("play run --out agent.gif").err
    assert command("play run --out agent.gif").status == 0
    assert not Path("refused").exists()


def test_a_coached_agent_plays(command):
    assert (
        command("coach CartPole-v1 --teacher oracle --cues 3 --set evaluation=1 --set horizon=9 --out run").status == 0
    )
    assert command("play run --out agent.gif").status == 0
    assert len(puck_places("agent.gif")) > 3


@pytest.mark.parametrize("environment", [{}, {"name": "Licensed", "copies": 1}], ids=["replayed", "filmed"])
def test_the_screen_gives_each_steps_reward_and_leaves_nothing_behind(tmp_path, monkeypatch, environment):
    monkeypatch.chdir(tmp_path)
    run, scratch = pusher(tmp_path, **environment), tmp_path / "scratch"
    scratch.mkdir()
    before = contents(run)
    with Terminal([PBRL, "play", "run", "--episodes", "2"], env={"TMPDIR": str(scratch)}) as terminal:
        terminal.wait("Fresh episode 2 of 2")
        terminal.press("space", *"," * 25)
        terminal.wait(re.compile(" 0/20.*paused", re.S))
        terminal.wait("rule 3: otherwise")
        x, term, reward = (
            float(re.search(each, terminal.text)[1]) for each in (r"│ +x +(\S+)", r"(\S+) +2 \* x", r"reward (\S+)")
        )
        assert (term, reward) == pytest.approx((2 * x, 2 * x - 0.5), abs=0.02)
        assert len({cell.bg for cell in terminal.screen.buffer[9].values()}) > 2  # the screen, the rail and the puck
        terminal.press("q")
        assert terminal.exit_status() == 0
    assert contents(run) == before
    assert not [*scratch.iterdir(), *tmp_path.glob("refused")]


def test_the_screen_shows_why_the_agent_cannot_play(tmp_path):
    run = pusher(tmp_path)
    run.meta.features = [["y"], ["push"]]
    with Terminal([PBRL, "play", run.folder], (160, 30)) as terminal:
        terminal.wait(re.compile("Restore.*the.*environment", re.S))
