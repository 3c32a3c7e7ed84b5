"""`play`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from pbrl_tui.cli.attend import has_terminal, results_only
from pbrl_tui.cli.consent import ENV_ANEW, settle_environment
from pbrl_tui.cli.runs import Folder, find_run
from pbrl_tui.errors import InputError

commands = typer.Typer()


@commands.command()
def play(
    folder: Folder,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100, help="How many: 5 on screen, 1 in a GIF.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.gif", help="Write a new GIF, and show nothing.")] = None,
    env: Annotated[str | None, ENV_ANEW] = None,
) -> None:
    """Watch a run's agent on fresh episodes, with each step's reward."""
    from pbrl_tui.agents.playback import kept_policy
    from pbrl_tui.store.run import Run

    run = Run(find_run(folder))
    kept_policy(run)
    if not (out or has_terminal()):
        raise InputError("play needs a terminal. Over SSH, connect with `ssh -t`; or add --out FILE.gif.")
    if not settle_environment(run, env):
        raise InputError("The agent cannot play without its environment.")
    if out:
        from pbrl_tui.report.gif import MAX_FRAMES, write_gif

        with results_only():
            if not write_gif(run, out, episodes or 1):
                print(f"The GIF stops after {MAX_FRAMES:,} frames, which is its greatest length.", file=sys.stderr)
        print(f"GIF: {out}")
    else:
        from pbrl_tui.tui.app import PbrlApp
        from pbrl_tui.tui.screens.play import PlayScreen
        from pbrl_tui.tui.widgets.agent import EPISODES

        PbrlApp(lambda: PlayScreen(run, episodes or EPISODES)).attend()
