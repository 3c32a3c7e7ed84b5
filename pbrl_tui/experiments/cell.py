"""A sweep's cell, in a process of its own: a crash ends only that cell, and no random state is shared."""

import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import asdict
from pathlib import Path

from pbrl_dsl import RewardError, SourceError
from pbrl_tui.engine.runs import execute
from pbrl_tui.errors import PbrlError
from pbrl_tui.experiments.steps import Attend, Halted, ScriptStep

LOG = "cell.log"
_FAILED = "\nThe cell failed: "


def in_this_process(steps: list[ScriptStep], attend: Attend = execute) -> str:
    """Do a cell's steps, and return why one failed, if one did."""
    for step in steps:
        try:
            step.perform(attend)
        except Halted:
            raise
        except (PbrlError, SourceError, RewardError) as error:
            return f"{step.name}: {error}"
        except Exception as error:
            traceback.print_exc()
            return f"{step.name}: {type(error).__name__}: {error}"
    return ""


def in_new_process(steps: list[ScriptStep]) -> str:
    """The same, with whatever the cell prints kept in its log."""
    log = Path(steps[0].folder).with_name(LOG)
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-u", "-P", "-m", __name__]
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, env=variables) as cell,
    ):
        assert cell.stdin
        cell.stdin.write(json.dumps([asdict(step) for step in steps]).encode() + b"\n")
        cell.stdin.flush()
        status = cell.wait()
    if status == 0:
        return ""
    _, failed, reason = log.read_text(errors="replace").rpartition(_FAILED)
    ending = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    return reason.strip() if failed else f"Its process {ending}. See {LOG}."


def _main() -> None:
    def stop_with_parent() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    steps = [ScriptStep(**each) for each in json.loads(sys.stdin.readline())]
    threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        reason = in_this_process(steps)
    except (Halted, KeyboardInterrupt):
        reason = "It was stopped."
    sys.exit(_FAILED + reason if reason else 0)


if __name__ == "__main__":
    _main()
