import os
import shlex
import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import pytest

# Tests run side by side, so each keeps to one thread. Subprocesses inherit this.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
# A shell starts a background job with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest_plugins = ["fitted_run"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="session")
def own_cache_and_state(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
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


@pytest.fixture
def unprivileged(tmp_path):
    """Runs `pbrl` in a process that file permissions bind, as they do not bind root."""
    limit = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if limit and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its privileges")

    def run(arguments):
        words = [*limit, sys.executable, "-m", "pbrl_tui", *shlex.split(arguments)]
        ended = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
        return Outcome(ended.returncode, ended.stdout, ended.stderr)

    return run
