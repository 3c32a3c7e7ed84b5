import os
import shlex
import sys
from typing import NamedTuple

import pytest

# Tests run side by side, so each keeps to one thread. Subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `pbrl` in this process, in an empty folder."""
    from pbrl_tui.cli import main

    monkeypatch.chdir(tmp_path)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["pbrl", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code or 0, *capfd.readouterr())

    return run
