"""Sees a run through: on screen in a terminal, and with plain progress anywhere else."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Settings, Teach

if TYPE_CHECKING:
    from pbrl_tui.engine.summary import Summary
    from pbrl_tui.store.meta import Status
    from pbrl_tui.store.run import Run

PRINT_EVERY = 2.0


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def require_terminal(settings: Settings, *, screen: bool) -> None:
    if settings.needs_person and not (screen and has_terminal()):
        raise InputError(
            "A human teacher needs the screen, and so a terminal and no --json. "
            "Over SSH, connect with `ssh -t`; or use a simulated teacher, such as --teacher oracle."
        )


@contextmanager
def results_only() -> Iterator[None]:
    """Whatever an environment prints meanwhile, from Python or from C, goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)


def carry_out(run: "Run", *, screen: bool = True) -> "Summary":
    """Start or resume `run`, stay with it, and return its summary. A person may leave before it has finished."""
    from pbrl_tui.engine.runs import execute, has_work, launch, summarise

    if screen and has_terminal():
        if run.status().state != "finished":
            launch(run)
        from pbrl_tui.tui.app import show

        show(run)
    elif run.live:
        progress = _Progress(run)
        while (status := run.status()).state == "running":
            progress(status)
            time.sleep(0.25)
        if status.state == "stopped":
            raise RunError(f"{status.message} Go on with `{run.reopen}`.")
    elif has_work(run):
        if run.kind == "coach" or (run.kind == "teach" and run.labels.used < run.settings_as(Teach).labels):
            require_terminal(run.settings, screen=screen)
        with results_only():
            return execute(run, _Progress(run))
    if (status := run.status()).state == "failed":
        raise RunError(f"{status.message}\nAll that was recorded is kept. Go on with `{run.reopen}`.")
    return summarise(run)


def conclude(run: "Run", summary: "Summary", as_json: bool) -> None:
    """Print what a run has come to."""
    from pbrl_tui.explain.outcome import outcome, taught_by_person
    from pbrl_tui.store.edits import current, problem

    if report := problem(run):
        print(f"{report}\nThat edit was not used: the last good reward stands.", file=sys.stderr)
    if as_json:
        print(json.dumps(summary))
        return
    if version := current(run):
        print(version.text)
        print(f"Rules: {summary['rules_file']}")
    found, hidden = outcome(run), taught_by_person(run)
    for line in (*found.scores(reveal=not hidden), *(caveat.sentence() for caveat in found.caveats)):
        print(line)
    if hidden and found.true:
        print(f"For its score by {found.true.measure}: `pbrl explain {run.word} --true-reward`.")
    state = "still running" if run.live and summary["state"] != "finished" else summary["state"]
    print(f"Run: {run.folder} ({state}). Open it with `{run.reopen}`.")


class _Progress:
    """A line on stderr every few seconds."""

    def __init__(self, run: "Run") -> None:
        self._run, self._printed = run, 0.0

    def __call__(self, status: "Status") -> None:
        if time.monotonic() < self._printed + PRINT_EVERY or status.state != "running":
            return
        self._printed = time.monotonic()
        from pbrl_tui.store.edits import problem

        parts = [status.message]
        if status.step:
            parts.append(f"step {status.step:,}" + (f" of {status.steps:,}" if status.steps else ""))
        if self._run.kind == "teach":
            parts.append(f"{self._run.labels.used} of {self._run.settings_as(Teach).labels} labels")
        if problem(self._run):
            parts.append("reward.pbrl has errors, so the last good reward trains on")
        print(", ".join(parts), file=sys.stderr, flush=True)
