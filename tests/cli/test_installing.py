"""What `pip install .` asks for. `make floors` runs the whole suite on the oldest versions that it allows."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSIONS = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


def test_every_dependency_has_a_floor_and_gymnasium_one_that_imports():
    assert [name for name, allowed in VERSIONS.items() if "0.0.1" in allowed] == []
    assert list(VERSIONS["gymnasium"].filter(["1.1.1", "1.2.1", "1.2.2"])) == ["1.2.2"]


def test_the_readme_installs_beside_any_newer_torch():
    assert re.search(r"^pip install ([^#\n]*)", (ROOT / "README.md").read_text(), re.M)[1].split() == ["."]
    assert "99.0" in VERSIONS["torch"]
