"""Whose code a run may import. The environment here leaves a mark whenever it is imported."""

import json
import shutil
import subprocess
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from terminal import PBRL, Terminal

from pbrl_tui.data.features import Features
from pbrl_tui.engine.script_text import experiment_text
from pbrl_tui.settings import Environment, Train
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import Unavailable, Untrusted, agree, trusted_environment

CODE = """
import os, pathlib
from gymnasium.envs.classic_control import CartPoleEnv
pathlib.Path(os.environ["MARK"]).touch()

class Pole(CartPoleEnv):
    pass
"""
TEACH = "teach pole.py --teacher oracle --labels 4 --steps 100 --set horizon=10 --set evaluation=1 --out runs/a --json"


@pytest.fixture(autouse=True)
def become(tmp_path, monkeypatch):
    def user(name):
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / name))

    user("me")
    monkeypatch.setenv("MARK", str(tmp_path / "mark"))
    return user


def project(folder, name="{}/pole.py:Pole"):
    folder.mkdir()
    (folder / "pole.py").write_text(CODE)
    environment = Environment(id=name.format(folder), folder=str(folder))
    run = Run.create(folder / "runs/a", Train(), environment, Features(("x",), ()), 5)
    run.script.write_text(experiment_text(run.settings, environment))
    return run


def carried(source, target):
    """As by an archive, or by a move to another disk."""
    shutil.copytree(source, target)
    shutil.rmtree(source)


def found(folder):
    return trusted_environment(Run(folder / "runs/a"))


def pbrl(words, folder):
    return subprocess.run([PBRL, *words.split()], cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("name", ["{}/pole.py:Pole", "pole:Pole"])
@pytest.mark.parametrize("move", [Path.rename, carried])
def test_my_run_needs_no_question_wherever_its_project_goes(tmp_path, name, move):
    old, new = tmp_path / "old", tmp_path / "new"
    assert project(old, name).environment == found(old)
    move(old, new)
    assert found(new) == Environment(id=name.format(new), folder=str(new))


def test_my_own_edits_need_no_question(tmp_path):
    project(tmp_path / "old")
    (tmp_path / "old/pole.py").write_text(CODE + "# mine\n")
    assert found((tmp_path / "old").rename(tmp_path / "new")).id == f"{tmp_path}/new/pole.py:Pole"


@pytest.mark.parametrize("changed", ["pole.py", "helper.py", "tools/helper.py", "__pycache__/pole.cpython-311.pyc"])
def test_my_project_that_comes_back_with_other_code_is_not_mine(tmp_path, changed):
    project(tmp_path / "old")
    carried(tmp_path / "old", tmp_path / "new")
    (tmp_path / "new" / changed).parent.mkdir(exist_ok=True)
    (tmp_path / "new" / changed).write_text("theirs = 1\n")
    with pytest.raises(Untrusted):
        found(tmp_path / "new")


@pytest.mark.parametrize("change", [{"id": "other:make"}, {"id": "pole.py"}, {"args": {"a": 1}}, {"folder": "/"}])
def test_my_run_whose_environment_was_altered_is_not_mine(tmp_path, change):
    run = project(tmp_path / "p", "pole:Pole")
    (tmp_path / "p/runs/pole.py").write_text("theirs = 1\n")
    run.meta.environment = asdict(replace(run.environment, **change))
    with pytest.raises(Untrusted):
        found(tmp_path / "p")


@pytest.mark.parametrize("name", ["{}/pole.py:Pole", "pole:Pole", "json.tool:Id-v0"])
def test_anothers_run_is_untrusted_until_i_agree(tmp_path, become, name):
    run = project(tmp_path / "p", name)
    become("reader")
    with pytest.raises(Untrusted) as refused:
        found(tmp_path / "p")
    agree(run, refused.value.code)
    assert found(tmp_path / "p") == run.environment


def test_a_registered_id_needs_no_question_and_no_record(tmp_path):
    project(tmp_path / "p", "CartPole-v1")
    assert (found(tmp_path / "p").id, (tmp_path / "me").exists()) == ("CartPole-v1", False)


@pytest.mark.parametrize(("fate", "mine"), [("moved", True), ("copied", False), ("altered", False)])
def test_a_run_made_before_trust_was_recorded_is_mine_only_as_the_files_that_i_made(tmp_path, become, fate, mine):
    run = project(tmp_path / "old")
    run.database.write("DELETE FROM meta WHERE key = 'trust_recorded'")
    become("upgraded")
    if fate == "altered":
        run.meta.environment = asdict(replace(run.environment, id="other:make"))
    (carried if fate == "copied" else Path.rename)(tmp_path / "old", tmp_path / "new")
    if mine:
        assert found(tmp_path / "new").folder == str(tmp_path / "new")
    else:
        with pytest.raises(Untrusted):
            found(tmp_path / "new")


@pytest.mark.parametrize("name", ["{}/pole.py:Pole", "pole:Pole"])
def test_code_that_is_gone_is_named_with_the_fix(tmp_path, name):
    project(tmp_path / "p", name)
    (tmp_path / "p/pole.py").unlink()
    with pytest.raises(Unavailable, match=r"pole(\.py)? was not found.*--env ENV"):
        found(tmp_path / "p")


def test_commands_follow_a_moved_project_and_import_nothing_for_a_stranger(tmp_path, become):
    old, new, mark = tmp_path / "old", tmp_path / "new", tmp_path / "mark"
    old.mkdir()
    (old / "pole.py").write_text(CODE)
    steps = json.loads(pbrl(TEACH, old).stdout)["steps"]
    old.rename(new)
    more = json.loads(pbrl("open new/runs/a --steps 50 --json", tmp_path).stdout)
    assert (more["state"], more["steps"] > steps, more["env"]) == ("finished", True, f"{new}/pole.py:Pole")
    assert f'env "{new}/pole.py:Pole"' in (new / "runs/a/experiment.pbrl").read_text()

    become("stranger")
    mark.unlink()
    assert pbrl("report runs/a --out page.html", new).returncode == 0
    assert "not agreed" in pbrl("open a --steps 50 --json", new).stderr
    assert json.loads(pbrl("open a --json", new).stdout)["steps"] == more["steps"]
    with Terminal([PBRL, "open", "a"], (140, 40), cwd=new) as terminal:
        terminal.wait("Run this code? [y/N]")
        assert f"{new}/pole.py:Pole" in terminal.text.replace("\n", "")
        terminal.press("enter")
        terminal.wait("Episodes")
        terminal.press("p")
        terminal.wait("not agreed")
    assert not mark.exists()

    with Terminal([PBRL, "open", "a"], cwd=new) as terminal:
        terminal.wait("Run this code?")
        terminal.press("y", "enter")
        terminal.wait("Episodes")
    assert trusted_environment(Run(new / "runs/a")).id == f"{new}/pole.py:Pole"

    become("another")
    (new / "pole.py").rename(tmp_path / "renamed.py")
    assert "this run recorded" in pbrl("open a --env pendulum", new).stderr
    assert json.loads(pbrl("open a --env ../renamed.py --json", new).stdout)["env"] == f"{tmp_path}/renamed.py:Pole"
    assert f'env "{tmp_path}/renamed.py:Pole"' in (new / "runs/a/experiment.pbrl").read_text()


def test_a_strangers_unfinished_run_is_stopped_and_not_failed(tmp_path, become):
    run = project(tmp_path / "p")
    become("stranger")
    assert "not agreed" in json.loads(pbrl("open a --json", tmp_path / "p").stdout)["error"]
    assert (run.status().state, (tmp_path / "mark").exists()) == ("stopped", False)
