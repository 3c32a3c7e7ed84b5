"""Carries a run out: in this process, or in one that outlives the terminal."""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO

from pbrl_dsl import SourceError
from pbrl_tui.engine.create import create, extend
from pbrl_tui.engine.session import OnStatus, Session, Stopped
from pbrl_tui.engine.summary import Summary, summarise
from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.store.edits import LEARNERS, adopt, needs_refit
from pbrl_tui.store.run import LOG, Run
from pbrl_tui.store.trust import Unavailable
from pbrl_tui.teachers.function import Judge

__all__ = ["create", "execute", "extend", "has_work", "launch", "summarise", "work"]


def has_work(run: Run) -> bool:
    """Whether a run is unfinished, or its rules are behind an edit or a changed label."""
    return run.status().state != "finished" or (run.kind in LEARNERS and needs_refit(run))


def execute(run: Run, progress: OnStatus | None = None, judge: Judge | None = None) -> Summary:
    """Carry `run` out, or on, in this process, if it `has_work`."""
    if has_work(run):
        with run.claim():
            _announce(run)
            work(run, progress, judge)
    summary = summarise(run)
    if summary["state"] != "finished":
        raise unfinished(run)
    return summary


def unfinished(run: Run) -> RunError:
    status = run.status()
    kept = "\nAll that was recorded is kept." * (status.state == "failed")
    return RunError(f"{status.message}{kept} Go on with `{run.reopen}`.")


def launch(run: Run, *, fork: bool = False) -> None:
    """Start an engine for `run` in a process of its own, unless it has one. A fork has the caller's objects."""
    if run.live:
        return
    with run.claim() as lock, (run.folder / LOG).open("a") as log:
        _announce(run)
        print(f"Engine started {time.strftime('%F %T')}", file=log, flush=True)
        wait = _forked(run.folder.resolve(), log) if fork else _spawned(run.folder.resolve(), log, lock)
    threading.Thread(target=wait, daemon=True).start()  # leaves no zombie


def serve(folder: Path) -> int:
    """The whole of an engine's process, which has inherited the run's lock and writes to its log. Gives the status."""
    try:
        work(Run(folder))
    except (PbrlError, SourceError) as error:
        print(f"error: {' '.join(str(error).splitlines())}", file=sys.stderr, flush=True)
        return 1
    return 0


def work(run: Run, progress: OnStatus | None = None, judge: Judge | None = None) -> None:
    """Run the loop of a claimed run, and store how it ended."""
    session, started = Session(run, progress, judge), time.monotonic()
    try:
        with _interruptible(session):
            adopt(run)
            result = _loop(session)
        run.meta.summary = {"seconds": round(time.monotonic() - started, 2)} | result
        session.report("Finished.", state="finished")
    except (Stopped, Unavailable) as reason:
        only_refit = isinstance(reason, Unavailable) and run.meta.trained  # so the result still stands
        session.report(str(reason), state="finished" if only_refit else "stopped")
    except Exception as error:
        expected = isinstance(error, PbrlError | SourceError)
        with suppress(RunError):  # a full disk cannot take even this
            session.report(str(error) if expected else f"{type(error).__name__}: {error}", state="failed")
        raise


def _spawned(folder: Path, log: TextIO, lock: IO[bytes]) -> Callable[[], object]:
    command = [sys.executable, "-u", "-P", "-m", "pbrl_tui.engine", str(folder)]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[lock.fileno()], start_new_session=True
    ).wait


def _forked(folder: Path, log: TextIO) -> Callable[[], object]:
    sys.stdout.flush()
    if engine := os.fork():
        return partial(os.waitpid, engine, 0)
    try:
        os.setsid()
        for descriptor, target in enumerate((os.open(os.devnull, os.O_RDONLY), log.fileno(), log.fileno())):
            os.dup2(target, descriptor)
        os._exit(serve(folder))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # the calling program must go on only in the parent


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
    kept = (signal.SIG_IGN, None)  # one that is ignored, as under nohup, or handled outside Python
    before = {each: signal.signal(each, interrupt) for each in signals if signal.getsignal(each) not in kept}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
