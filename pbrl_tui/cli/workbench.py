"""`explain` and `report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pbrl_tui.cli.consent import ENV_ANEW, settle_environment
from pbrl_tui.cli.runs import Folder, find_run

commands = typer.Typer()
Reveal = Annotated[
    bool, typer.Option("--true-reward", help="Show the environment's own reward, even in a run that a person taught.")
]


@commands.command()
def explain(
    folder: Folder,
    reveal: Reveal = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print a run's rules, the evidence for them, and what looks wrong."""
    from pbrl_tui.explain.essentials import as_text, essentials
    from pbrl_tui.explain.study import Study
    from pbrl_tui.store.run import Run

    run = Run(find_run(folder))
    study = Study(run, reveal=reveal or as_json)
    print(json.dumps(essentials(study)) if as_json else as_text(study))


@commands.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or the folder of a script or sweep.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")],
    env: Annotated[str | None, ENV_ANEW] = None,
    reveal: Reveal = False,
) -> None:
    """Write one self-contained HTML page, with figures and a clip of the agent."""
    from pbrl_tui.cli.attend import results_only
    from pbrl_tui.report import write_report
    from pbrl_tui.store.run import Run, is_run

    folder = find_run(folder)
    if env or is_run(folder):
        settle_environment(Run(folder), env)
    with results_only():
        write_report(folder, out, reveal=reveal)
    print(f"Report: {out}")
