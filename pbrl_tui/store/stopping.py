"""Ends a run's engine, even one that no longer listens."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from pbrl_tui.errors import RunError
from pbrl_tui.store.run import LOCK, Run

GRACE = 5.0
"""Seconds that an engine on this machine has to answer the request, and then each signal."""
REMOTE_GRACE = 120.0


def stop_engine(run: Run) -> bool:
    """Ask the engine to save and exit, then send SIGTERM, then SIGKILL. True if it left before it had to be killed."""
    with suppress(RunError), run.database.transaction(patience=1):  # a full disk must not keep an engine alive
        run.request_stop()
    for each in (signal.SIGTERM, signal.SIGKILL):
        if _ended(run, GRACE):
            return True
        holders = _lock_holders(run)
        for process, parent in holders.items():
            if each == signal.SIGKILL or parent not in holders:  # an engine that is asked ends its own workers
                with suppress(ProcessLookupError):
                    os.kill(process, each)
    if not _ended(run, GRACE if holders else REMOTE_GRACE):
        raise RunError(
            f"{run.folder} has not stopped: its engine is another user's or on another machine, and does not answer. "
            f"Run `pbrl stop {run.word}` where it was started."
        )
    return not holders


def _ended(run: Run, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while (live := run.live) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not live


def _lock_holders(run: Run) -> dict[int, int]:
    """The processes that Linux says hold the run's lock, and do not merely have it open, with their parents."""
    lock, holders = os.path.realpath(run.folder / LOCK), {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    if str(descriptor.readlink()) == lock and _locks(process / "fdinfo" / descriptor.name):
                        holders[int(process.name)] = int((process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    return holders


def _locks(description: Path) -> bool:
    return any({"lock:", "FLOCK", "WRITE"} <= set(line.split()) for line in description.read_text().splitlines())
