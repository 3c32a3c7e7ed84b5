"""Carries a run out: in this process, or in one that outlives the terminal."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from pbrl_dsl import SourceError
from pbrl_tui.engine.create import create, extend
from pbrl_tui.engine.session import OnStatus, Session, Stopped
from pbrl_tui.engine.summary import Summary, summarise
from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.store.edits import LEARNERS, adopt, needs_refit
from pbrl_tui.store.run import LOG, Run
from pbrl_tui.store.trust import Unavailable

__all__ = ["create", "execute", "extend", "has_work", "launch", "summarise", "work"]


def has_work(run: Run) -> bool:
    """Whether a run is unfinished, or its rules are behind an edit or a changed label."""
    return run.status().state != "finished" or (run.kind in LEARNERS and needs_refit(run))


def execute(run: Run, progress: OnStatus | None = None) -> Summary:
    """Carry `run` out, or on, in this process, if it `has_work`."""
    if has_work(run):
        with run.claim():
            _announce(run)
            work(run, progress)
    summary = summarise(run)
    if summary["state"] != "finished":
        raise RunError(f"{run.status().message} Go on with `{run.reopen}`.")
    return summary


def launch(run: Run) -> None:
    """Start an engine for `run` in a process of its own, unless it has one."""
    if run.live:
        return
    with run.claim() as lock, (run.folder / LOG).open("a") as log:
        _announce(run)
        print(f"Engine started {time.strftime('%F %T')}", file=log, flush=True)
        engine = subprocess.Popen(
            [sys.executable, "-u", "-P", "-m", "pbrl_tui.engine", run.folder.resolve()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=engine.wait, daemon=True).start()  # leaves no zombie


def work(run: Run, progress: OnStatus | None = None) -> None:
    """Run the loop of a claimed run, and store how it ended."""
    session, started = Session(run, progress), time.monotonic()
    try:
        with _interruptible(session):
            adopt(run)
            result = _loop(session)
        run.meta.summary = {"seconds": round(time.monotonic() - started, 2)} | result
        session.report("Finished.", state="finished")
    except (Stopped, Unavailable) as reason:
        session.report(str(reason), state="stopped")
    except Exception as error:
        expected = isinstance(error, PbrlError | SourceError)
        with suppress(RunError):  # a full disk cannot take even this
            session.report(str(error) if expected else f"{type(error).__name__}: {error}", state="failed")
        raise


def _loop(session: Session) -> dict[str, Any]:
    """Only the loop for this kind of run is imported, since the screens import this module."""
    match session.run.kind:
        case "teach":
            from pbrl_tui.engine.preferences.teach import teach as loop
        case "coach":
            from pbrl_tui.engine.coaching.coach import coach as loop
        case "train":
            from pbrl_tui.engine.train import train as loop
        case "collect":
            from pbrl_tui.engine.collect import collect as loop
        case _:
            from pbrl_tui.engine.fit import fit as loop
    return loop(session)


def _announce(run: Run) -> None:
    status = run.status()
    with run.database.transaction():
        run.meta.stop = False
        run.meta.trained = status.state == "finished" or run.meta.trained
        run.set_status(replace(status, state="running", message="Starting"))


@contextmanager
def _interruptible(session: Session) -> Iterator[None]:
    """A first signal asks the loop to save and stop. A second does not wait."""

    def interrupt(*_: object) -> None:
        if session.interrupted:
            raise KeyboardInterrupt
        session.interrupted = True

    signals = (
        [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if threading.current_thread() is threading.main_thread() else []
    )
    # A signal that is ignored, as under nohup, stays so.
    before = {each: signal.signal(each, interrupt) for each in signals if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
