"""A trainer process's connection to its run: episodes go in, rules come out, and labels set the pace."""

import multiprocessing
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import RLock
from typing import ClassVar

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.engine.runs import launch
from pbrl_tui.engine.trainer import STORED_IN_FULL
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Teach
from pbrl_tui.store.external import TrainerState
from pbrl_tui.store.run import DATABASE, Run

SYNC_SECONDS, POLL_SECONDS, RELAUNCH_SECONDS = 1.0, 0.05, 5.0
PROCESSES = 8
"""A process reports once it has taken 1/8 of the steps to the next pause, since others may have taken the rest."""


class Connection:
    """The copies of an environment in one process share one, since each write waits for the disk."""

    _open: ClassVar[dict[tuple[int, int, int], "Connection"]] = {}
    _joining = RLock()

    @classmethod
    def join(cls, folder: Path) -> "Connection":
        """A forked process gets its own, and so does a run that was deleted and made again."""
        file = (folder / DATABASE).stat()
        key = os.getpid(), file.st_dev, file.st_ino
        with cls._joining:
            connection = cls._open[key] = cls._open.get(key) or cls(folder, key)
            connection._users += 1
        return connection

    def __init__(self, folder: Path, key: tuple[int, int, int]) -> None:
        self._run, self._key, self._users = Run(folder), key, 0
        self._state, self._mutex = TrainerState(self._run), RLock()
        with self._run.database.transaction():
            if not self._state.attached:
                self._state.trainer_notice = ""
                self._say(f"Episodes go into a run. Label them and edit the rules with `{self._run.reopen}`.")
            self._lock = self._state.attach()
        self.rules: Rules | None = None
        self.revision = 0
        self._unsent: list[Episode] = []
        self._allowance = self._credit = self._launch_at = self._sync_at = 0.0
        self._launch()
        self._sync()

    def leave(self) -> None:
        with self._joining:
            self._users -= 1
            if not self._users and self._key[0] == os.getpid():
                del self._open[self._key]
                self._send()
                self._lock.close()
                self._run.database.close()

    def add(self, episode: Episode) -> None:
        with self._mutex:
            self._unsent.append(episode)
            self._allowance -= len(episode)
            if self._allowance <= 0:
                self._sync_at = 0

    def poll(self, *, wait: bool) -> None:
        """Cheap to call at every step. With `wait`, it does not return while labels are due."""
        if time.monotonic() < self._sync_at:
            return
        with self._mutex:
            parent = multiprocessing.parent_process()
            while self._sync() and wait and (parent is None or parent.is_alive()):
                self._explain_pause()
                time.sleep(POLL_SECONDS)

    def _sync(self) -> bool:
        """Send the new episodes, take the latest rules, and tell whether the engine asks for a pause."""
        run, state = self._run, self._state
        self._send()
        with run.database.snapshot():
            goal, revision = state.trainer_goal, len(run.versions)
            due, steps_left = state.reached(goal), goal.step - state.trainer_step
        if revision != self.revision and (version := run.versions.get(revision)):
            self.rules, self.revision = version.rules, revision
        status = run.status()
        if status.state == "failed":
            self._say(f"The engine failed, so the rules stay as they are: {status.message}")
        elif status.state in ("stopped", "finished") and time.monotonic() > self._launch_at and not run.meta.stop:
            self._launch()  # it was killed, or was leaving just as this trainer came
        self._allowance = sys.maxsize if due else steps_left / PROCESSES
        self._sync_at = time.monotonic() + SYNC_SECONDS
        return due

    def _send(self) -> None:
        """Store the new episodes: all of them at first, and later the same falling share as pbrl's own trainer."""
        if not self._unsent:
            return
        with self._run.database.transaction():
            step = self._state.trainer_step
            for episode in self._unsent:
                step += len(episode)
                self._credit += min(STORED_IN_FULL / step, 1) ** 1.5
                if self._credit >= 1:
                    self._credit -= 1
                    self._run.episodes.add([episode], [step])
            self._state.trainer_step = step
            if (longest := max(map(len, self._unsent))) > self._run.horizon:
                self._run.meta.horizon = longest
            self._unsent = []

    def _launch(self) -> None:
        self._launch_at = time.monotonic() + RELAUNCH_SECONDS
        with suppress(InputError):  # another process has just started it
            launch(self._run)

    def _explain_pause(self) -> None:
        run, status = self._run, self._run.status()
        if status.state == "failed":
            raise RunError(f"The engine of {run.folder} failed: {status.message} All that was stored is safe.")
        if status.state == "stopped" and run.meta.stop:
            self._say(f"Training waits, since the engine was stopped. Go on with `{run.reopen}`.")
        elif status.state == "waiting" and run.settings_as(Teach).needs_person:
            self._say(f"Training waits for your labels at step {status.step:,}. Give them with `{run.reopen}`.")

    def _say(self, notice: str) -> None:
        if self._state.trainer_notice != notice:
            with self._run.database.transaction():
                said, self._state.trainer_notice = self._state.trainer_notice, notice
            if said != notice:
                print(f"pbrl: {notice}", file=sys.stderr, flush=True)
