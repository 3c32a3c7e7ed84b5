"""A process that holds copies of an environment, so that no crash, exit or hang in one can take pbrl with it.

Gymnasium's `AsyncVectorEnv` does not serve: it makes a copy in the calling process, and cannot be interrupted.
"""

import faulthandler
import fcntl
import multiprocessing
import os
import re
import signal
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.util import Finalize
from typing import Any, Concatenate, ParamSpec, TypeVar

from pbrl_tui.envs.faults import EnvFailed, located
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.settings import Environment

P = ParamSpec("P")
R = TypeVar("R")
Job = Callable[Concatenate[list[EpisodeRecorder], P], R]
"""A module-level function, which a worker calls with its own list of players."""
Poll = Callable[[], object]
"""Called a few times a second while a worker is busy. It may raise, to stop waiting."""

POLL_SECONDS = 0.25
CLOSE_SECONDS = 5.0


class Worker:
    """Only the worker imports the environment's module, so copies share nothing that the module opens."""

    def __init__(self, environment: Environment, poll: Poll | None = None) -> None:
        self._environment, self._poll, self._busy = environment, poll or (lambda: None), False
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the worker
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=self._serve, args=(theirs,))
        self._process.start()
        theirs.close()
        Finalize(self, self._process.kill, exitpriority=0)  # or one that was never closed would hold up the exit

    def call(self, job: Job[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> R:
        self.send(job, *arguments, **keywords)
        result: R = self.receive()
        return result

    def send(self, job: Job[P, R], /, *arguments: P.args, **keywords: P.kwargs) -> None:
        self._busy = True
        with suppress(BrokenPipeError):  # `receive` says why it died
            self._pipe.send((job, arguments, keywords))

    def receive(self) -> Any:
        while not wait([self._pipe], POLL_SECONDS) and self._process.is_alive():
            self._poll()
        try:
            failed, result = self._pipe.recv() if self._process.is_alive() or self._pipe.poll() else (True, None)
        except (EOFError, OSError):
            failed, result = True, None
        self._busy = False
        if failed:
            self._poll()  # a signal that was meant for the whole job is no fault of the environment's
            raise result or self._death()
        return result

    def close(self) -> None:
        if not self._busy:
            with suppress(OSError):
                self._pipe.send(None)
            self._process.join(CLOSE_SECONDS)
        self._process.kill()
        self._process.join()
        self._pipe.close()
        self._stacks.close()

    def _death(self) -> EnvFailed:
        self._process.join(CLOSE_SECONDS)
        self._stacks.seek(0)
        frames = re.findall(r'File "(.*)", line (\d+)', self._stacks.read().decode(errors="replace"))
        name, status, where = self._environment.id, self._process.exitcode or 0, located(frames)
        if status == -signal.SIGALRM:
            cause = f"{name} gave no answer for {self._environment.timeout} s{where}."
            return EnvFailed(cause, "If it needs longer, add --set timeout=SECONDS.")
        ending = f"crashed with {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        return EnvFailed(f"{name} {ending}{where}.", "Try it outside pbrl, with random actions.")

    def _serve(self, pipe: Connection) -> None:
        for interrupt in (signal.SIGINT, signal.SIGHUP):  # the engine decides what these mean
            signal.signal(interrupt, signal.SIG_IGN)
        for fatal in (signal.SIGTERM, signal.SIGALRM, signal.SIGIO):
            signal.signal(fatal, signal.SIG_DFL)
        faulthandler.enable(self._stacks, all_threads=False)
        faulthandler.register(signal.SIGALRM, self._stacks, all_threads=False, chain=True)
        self._pipe.close()
        _exit_with_parent()
        EpisodeRecorder.watched = True
        recorders: list[EpisodeRecorder] = []
        while request := pipe.recv():
            job, arguments, keywords = request
            try:
                pipe.send((False, job(recorders, *arguments, **keywords)))
            except Exception as error:
                error.add_note(traceback.format_exc())
                pipe.send((True, error))
        for recorder in recorders:
            with suppress(Exception):  # one copy's `close` may already have shut what the others use
                recorder.close()


def _exit_with_parent() -> None:
    """Have the kernel end this process by SIGIO when its parent's end of a pipe closes, even in a call that hangs."""
    parent = multiprocessing.parent_process()
    assert parent
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
