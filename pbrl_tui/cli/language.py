"""`check`, `fmt`, `lsp`, `diff` and `run`: the commands for .pbrl files."""

import json
import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pbrl_dsl import SourceError
from pbrl_tui.cli.attend import carry_out, require_terminal, results_only, see_through
from pbrl_tui.cli.options import Json, assignments
from pbrl_tui.errors import InputError

if TYPE_CHECKING:
    from pbrl_tui.engine.summary import Summary
    from pbrl_tui.experiments.results import Results
    from pbrl_tui.store.run import Run

commands = typer.Typer()
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Rules files or scripts.")]
Reward = Annotated[Path, typer.Argument(metavar="RULES", help="A rules file, or a run.")]
Variables = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A let, a sweep's variable, or STEP.SETTING.")
]


@commands.command()
def check(files: Files, sets: Variables = None) -> None:
    """Find the mistakes in rules files and scripts, without running anything."""
    from pbrl_tui.experiments.check import examine

    counts = []
    for file in files:
        findings = examine(file, assignments(sets))
        counts.append(sum(len(report.diagnostics) for report in findings.reports))
        if findings.reports:
            _say(f"{findings}\n")
    if any(counts):
        _say(f"Found {_counted(sum(counts), 'mistake')} in {_counted(sum(map(bool, counts)), 'file')}.")
        raise typer.Exit(SourceError.exit_status)
    print(f"No mistakes in {_counted(len(files), 'file')}.")


@commands.command()
def fmt(
    files: Files,
    only_check: Annotated[bool, typer.Option("--check", help="Change nothing; exit 1 if a file would change.")] = False,
) -> None:
    """Lay out rules files and scripts in the standard way."""
    from pbrl_dsl import format_source, read_source

    status = 0
    for file in files:
        try:
            text = read_source(file)
            formatted = format_source(text, str(file))
        except SourceError as error:
            _say(f"{error}\n")
            status = error.exit_status
            continue
        if formatted != text and only_check:
            print(f"Would format {file}")
            status = status or 1
        elif formatted != text:
            from pbrl_tui.store.files import write_text

            target = file.resolve()
            mode = target.stat().st_mode
            write_text(target, formatted)
            target.chmod(mode)
            print(f"Formatted {file}")
    raise typer.Exit(status)


@commands.command()
def lsp(
    vim: Annotated[bool, typer.Option("--vim-syntax", help="Print a syntax file for Vim instead.")] = False,
) -> None:
    """Serve an editor, by the Language Server Protocol on stdin and stdout."""
    if vim:
        from pbrl_dsl.syntax.vim import vim_syntax

        print(vim_syntax(), end="")
        return
    from pbrl_tui.lsp.server import serve

    # Not sys.stdin: a forked worker closes that, and would wait for ever for the thread that was reading it.
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as replies, results_only():
        serve(requests, replies)


@commands.command()
def diff(old: Reward, new: Reward) -> None:
    """Say where two rewards differ, in words and ranges."""
    from pbrl_tui.explain.diff import diff as compare
    from pbrl_tui.store.export import rules_at

    print("\n".join(compare(rules_at(old), rules_at(new)).lines()))


@commands.command()
def run(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A .pbrl script.")],
    sets: Variables = None,
    seed: Annotated[str | None, typer.Option(metavar="N", help="The same as --set seed=N.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where results go.", show_default="runs/ and the script's name"),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Cells at once.", show_default="one a core")
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, for sweeps.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Let export overwrite files that have been edited.")] = False,
    as_json: Json = False,
) -> None:
    """Run an experiment script. A second time, it does only what is missing."""
    from pbrl_tui.experiments.check import examine

    with results_only():
        findings = examine(script, assignments(sets) | ({"seed": seed} if seed else {}), load_code=True)
    if findings.reports:
        _say(f"{findings}\n")
    if not findings.usable:
        if as_json:
            print(json.dumps({"error": str(findings), "status": SourceError.exit_status}))
        raise typer.Exit(SourceError.exit_status)
    if findings.plan is None:
        raise InputError(f"{script} holds rules, and no steps. Train on it with `pbrl train ENV --reward {script}`.")

    from pbrl_tui.engine.create import RUNS
    from pbrl_tui.experiments.script import Experiment, Options

    def attend(run: "Run") -> "Summary":
        return carry_out(run, screen=run.settings.needs_person and not as_json)

    folder = out or RUNS / script.stem
    experiment = Experiment(findings.plan, findings.text, folder, Options(jobs, cluster, force, attend, _say))
    steps = list(experiment.steps())
    for step in steps:
        if step.needs_person and not step.record.exists():
            require_terminal(step.settings, screen=not as_json)
    if findings.plan.shorthand and steps and steps[0].verb != "evaluate":
        see_through(partial(experiment.single_run, out), as_json)
        return
    with nullcontext() if any(step.needs_person for step in steps) and not as_json else results_only():
        results = experiment.run()
    if as_json:
        print(json.dumps({"folder": str(folder), **results.data()}))
    else:
        _print_results(results, folder)
    for failure in results.failures():
        _say(f"error: {failure}")
    raise typer.Exit(0 if results.succeeded else 1)


def _print_results(results: "Results", folder: Path) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 10_000)
    for name in results.headline:
        if name in results.measures:
            print(f"{name} = {results.measures[name]:.5g}")
    if results.cells:
        figures = [Column(name, justify="right") for name in ("n", "mean", "95% interval", "failed")]
        table = Table(
            *(Column(name, overflow="fold") for name in (*results.axes, "measure")), *figures, box=None, pad_edge=False
        )
        for row in results.table():
            if row.measure in (*results.headline, ""):
                mean = "" if row.mean is None else f"{row.mean:.5g}"
                interval = "" if row.low is None else f"{row.low:.5g} to {row.high:.5g}"
                where = [row.where.get(axis, "") for axis in results.axes]
                table.add_row(*where, row.measure, str(row.n), mean, interval, str(row.failed))
        console.print(table)
    if results.expectations:
        met = sum(each.met for each in results.expectations)
        print(f"{met} of {_counted(len(results.expectations), 'expectation')} met.")
    print(f"Results: {folder / 'results.csv' if results.cells else folder}")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
