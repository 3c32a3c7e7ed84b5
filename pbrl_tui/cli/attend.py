"""Sees a run through: on screen in a terminal, and with plain progress anywhere else."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from pbrl_dsl import coloured
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Settings, Teach

if TYPE_CHECKING:
    from pbrl_tui.engine.results import Fitted, Result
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
    from pbrl_tui.api import show
    from pbrl_tui.engine.runs import execute, has_work, summarise, unfinished

    if screen and has_terminal():
        show(run)
    elif run.live:
        progress = _Progress(run)
        while (status := run.status()).state == "running":
            progress(status)
            time.sleep(0.25)
        if status.state in ("stopped", "failed"):
            raise unfinished(run)
    elif has_work(run):
        if run.kind == "coach" or (run.kind == "teach" and run.labels.used < run.settings_as(Teach).labels):
            require_terminal(run.settings, screen=screen)
        with results_only():
            return execute(run, _Progress(run))
    return summarise(run)


def see_through(begin: Callable[..., "Result | Fitted"], as_json: bool) -> None:
    """Make a run by a function of the Python interface, stay with it, and print what it has come to."""
    from pbrl_tui.engine.summary import summarise

    screen = has_terminal() and not as_json
    with nullcontext() if screen else results_only():
        run = begin(attend=partial(carry_out, screen=screen)).run
    assert run
    conclude(run, summarise(run), as_json)


def conclude(run: "Run", summary: "Summary", as_json: bool) -> None:
    """Print what a run has come to."""
    from pbrl_tui.engine.results import quality
    from pbrl_tui.explain.outcome import outcome, taught_by_person
    from pbrl_tui.store.edits import current, problem
    from pbrl_tui.store.run import POLICY

    if report := problem(run):
        print(f"{report}\nThat edit was not used: the last good reward stands.", file=sys.stderr)
    if as_json:
        print(json.dumps(summary))
        return
    if version := current(run):
        print_rules(version.text)
        print(f"\nRules: {summary['rules_file']}")
    for line in quality(None, summary.get("fidelity")):
        print(line)
    found, hidden = outcome(run), taught_by_person(run)
    for line in (*found.scores(reveal=not hidden), *(caveat.sentence() for caveat in found.caveats)):
        print(line)
    if hidden and found.true:
        print(f"For its score by {found.true.measure}: `pbrl explain {run.word} --true-reward`.")
    if summary["state"] == "finished" and run.environment and (run.kind == "coach" or (run.folder / POLICY).exists()):
        print(f"Watch the agent with `pbrl play {run.word}`.")
    state = "still running" if run.live and summary["state"] != "finished" else summary["state"]
    print(f"Run: {run.folder} ({state}). Open it with `{run.reopen}`.")


def print_rules(text: str) -> None:
    """On a terminal, in colour. That goes round the guard on `sys.stdout`, and `coloured` makes the text printable."""
    sys.stdout.flush()
    terminal = sys.stdout.isatty()
    print(coloured(text) if terminal else text, end="", file=sys.__stdout__ if terminal else sys.stdout, flush=True)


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
