"""`runs`, `open` and `stop`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pbrl_tui.cli.attend import carry_out, conclude, require_terminal
from pbrl_tui.cli.consent import ENV_ANEW, settle_code, settle_environment, store_environment
from pbrl_tui.cli.options import Json
from pbrl_tui.errors import InputError, PbrlError, RunError

commands = typer.Typer()
Folder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or its name under runs/.")]


@commands.command()
def runs(
    root: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="Where to look.")] = Path("runs"),
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of summary objects.")] = False,
) -> None:
    """List runs and their state, the latest first."""
    from rich.console import Console
    from rich.table import Column, Table

    from pbrl_tui.engine.summary import brief, summarise
    from pbrl_tui.store.run import Run, find_runs

    summaries = []
    for folder in find_runs(root):
        try:
            run = Run(folder)
            summaries.append(summarise(run) | ({} if as_json else brief(run)))
        except PbrlError as error:
            summaries.append({"run": str(folder), "state": "unreadable", "error": str(error)})
    if as_json:
        print(json.dumps(summaries))
    elif not summaries:
        print(f"There are no runs in {root}. Start one with `pbrl teach pendulum`.")
    else:
        words = (Column(name, overflow="fold") for name in ("run", "kind", "env", "state"))
        numbers = (Column(name, justify="right") for name in ("labels", "steps", "score", "random"))
        table = Table(*words, *numbers, "by", Column("warnings", overflow="fold"), box=None, pad_edge=False)
        for summary in summaries:
            cells = (
                summary.get(str(column.header), summary.get("cues") if column.header == "labels" else None)
                for column in table.columns
            )
            table.add_row(*("" if c is None else f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells))
        console = Console(markup=False, emoji=False, highlight=False)
        console.width = console.width if console.is_terminal else 1000
        console.print(table)


@commands.command("open")
def open_run(
    folder: Folder,
    labels: Annotated[
        int | None, typer.Option("--labels", "--cues", metavar="N", min=1, help="Take this many more.")
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", min=1, help="Train for this many more steps.")] = None,
    rater: Annotated[str | None, typer.Option(metavar="NAME", help="The name to store with your labels.")] = None,
    env: Annotated[str | None, ENV_ANEW] = None,
    learner: Annotated[str | None, typer.Option(metavar="NAME", help="The same for its learner.")] = None,
    start: Annotated[
        str | None,
        typer.Option("--start", "--policy", metavar="NAME", help="The same for the policy that it was given."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Come back to a run: attach to it, resume it, look into it or extend it."""
    from pbrl_tui.engine.create import extend
    from pbrl_tui.store.run import Run

    run = Run(find_run(folder))
    if rater:
        run.rater = rater
    if labels or (steps and run.kind == "coach"):
        require_terminal(run.settings, screen=not as_json)
    environment = settle_environment(run, env, ask=not as_json)
    usable = settle_code(
        run, {"learner": learner, "policy" if run.kind == "collect" else "start": start}, ask=not as_json
    )
    if (steps or (labels and not run.settings.offline)) and run.environment and not environment:
        raise InputError("The run cannot train without its environment, so it is left as it was.")
    if (labels or steps) and not usable:
        raise InputError("The run cannot go on without its learner and policy, so it is left as it was.")
    if environment:
        with suppress(RunError):  # a run that cannot be written still opens
            store_environment(run, environment)
    extend(run, labels, steps)
    conclude(run, carry_out(run, screen=not as_json), as_json)


@commands.command()
def stop(folder: Folder) -> None:
    """Make a run's engine save and exit. `pbrl open` resumes it."""
    from pbrl_tui.store.run import Run
    from pbrl_tui.store.stopping import stop_engine

    run = Run(find_run(folder))
    if not run.live:
        print(f"{run.folder} is not running: it is {run.status().state}.")
        return
    if stop_engine(run):
        print(f"{run.folder} is saved and {run.status().state}. Go on with `{run.reopen}`.")
    else:
        print(f"The engine did not answer and was killed. `{run.reopen}` goes on from its last save, with every label.")


def find_run(folder: Path) -> Path:
    return "runs" / folder if not folder.exists() and ("runs" / folder).is_dir() else folder
