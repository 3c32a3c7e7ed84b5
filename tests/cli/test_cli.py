import subprocess
import sys
from pathlib import Path

import pytest

from pbrl_tui.errors import InputError
from pbrl_tui.settings import STEPS, Teach, resolve, values

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("teach pendlum --teacher oracle", "Did you mean Pendulum-v1?"),
        ("teach pendulum", "needs the screen"),
        ("teach --teacher oracle", "Name an environment"),
        ("teach pendulum --teacher orakle", "Did you mean oracle?"),
        ("teach pendulum --labels 0", "labels must be from 1 to 100,000"),
        ("teach pendulum --labels 2.5", "labels must be a whole number"),
        ("teach pendulum --set gama=0.9", "Did you mean gamma?"),
        ("teach pendulum --set gamma=nan", "gamma must be from 0"),
        ("teach pendulum --set gamma", "NAME=VALUE"),
        ("teach pendulum --labels 5 --set labels=6", "given twice"),
        ("teach pendulum --teacher oracle --set features=torqe", "Did you mean torque?"),
        ("train pendulum --env-arg gravity=3", "gravity"),
        ("train pendulum --reward missing.pbrl", "missing.pbrl"),
        ("open nowhere", "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(command, tmp_path, line, words):
    done = command(line)
    assert (done.status, done.out) == (2, "")
    assert words in done.err
    assert not list(tmp_path.iterdir())


def test_nan_from_the_environment_names_the_feature_and_the_step(command):
    done = command("teach own_envs:Diverging --teacher oracle")
    assert done.status == 1
    assert "gave nan for obs_1 at step 2" in done.err


@pytest.mark.parametrize("step", STEPS.values())
def test_every_default_is_within_its_own_limits(step):
    assert resolve(step, values(step())) == step()


def test_settings_are_read_as_people_type_them():
    typed = resolve(Teach, {"steps": "1e5", "labels": "1_000", "features": "x, y", "tensorboard": "True"})
    assert (typed.steps, typed.labels, typed.features, typed.tensorboard) == (100_000, 1000, ("x", "y"), True)
    with pytest.raises(InputError, match="whole number"):
        resolve(Teach, {"steps": True})


def test_the_settings_page_is_current(command):
    assert command("settings").out == (ROOT / "docs/settings.md").read_text(), "run: pbrl settings > docs/settings.md"


def test_the_command_line_loads_nothing_heavy():
    code = "import sys, pbrl_tui.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "textual", "lark", "gymnasium"} & set(loaded)
