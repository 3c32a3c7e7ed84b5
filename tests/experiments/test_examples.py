import json
import re
import shutil
from pathlib import Path

import pytest

from pbrl_dsl import format_source
from pbrl_dsl.rules.evaluator import FUNCTIONS

ROOT = Path(__file__).parents[2]
PAGE = "".join((ROOT / "docs" / f"{name}.md").read_text() for name in ("rules", "scripts", "diagnostics"))
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
PAPER = "seed=0 labels=4 episodes=4 steps=0 evaluation=1 online.batch_episodes=2"
SMALL = {
    "first.pbrl": "labels=4 steps=0 swing.evaluation=1",
    "edited.pbrl": "steps=0 episodes=1",
    "teachers.pbrl": "teacher=mistake seed=0 labels=4 episodes=4 steps=0",
    **{f"paper/{task}.pbrl": PAPER for task in ("foodlava", "lunarlander", "pendulum", "robocar")},
}


def test_every_example_is_run_here():
    found = {str(path.relative_to(ROOT / "examples")) for path in (ROOT / "examples").rglob("*.pbrl")}
    assert found - {"swing.pbrl"} == {*SMALL, "upright.pbrl", "learners.pbrl"}  # that one in reward/test_custom.py


@pytest.mark.parametrize("name", SMALL)
def test_an_example_runs_at_small_size(command, name):
    if "lunar" in name:
        pytest.importorskip("Box2D")
    shutil.copytree(ROOT / "examples", "examples")
    script = Path("examples", name)
    assert command(f"check {script}").status == 0
    script.write_text(re.sub(r"horizon \d+\n", "", script.read_text()).replace("\nenv ", "\nhorizon 10\nenv "))
    _, out, err = command(f"run {script} --jobs 1 --json " + " ".join(f"--set {each}" for each in SMALL[name].split()))
    results = json.loads(out)
    assert not results["problems"] and not any(cell["error"] for cell in results["cells"]), err
    measures = [*results["measures"], *(row["measure"] for row in results["table"])]
    assert any(each.endswith(".return") for each in measures)


def test_the_examples_in_the_reference(command):
    for number, (kind, text) in enumerate(BLOCKS):
        named = re.match(r"# (\w+\.pbrl)\n", text)
        path = Path(named[1] if named else f"{number}.pbrl")
        path.write_text(text)
        if kind == "pbrl":
            assert command(f"check {path}").err == ""
            assert format_source(text) == text
        elif kind == "python":
            exec(text)
        elif kind == "console":
            for typed, printed in re.findall(r"^\$ pbrl (.*)\n((?:(?!\$).*\n)*)", text, re.MULTILINE):
                assert "".join(command(typed)[1:]) == printed


def test_the_reference_lists_every_function_and_code():
    source = "".join(path.read_text() for path in (ROOT / "dsl").rglob("*.py"))
    codes = set(re.findall(r'(?:Diagnostic|error|mistake)\(\s*"([a-z-]+)"', source))
    assert len(codes) > 20
    assert [name for name in (*codes, *FUNCTIONS) if not re.search(f"`{name}[`(]", PAGE)] == []
