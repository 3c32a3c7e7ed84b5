"""The pages on users' own environments, data and trainers, followed as they are written."""

import re
from pathlib import Path

from pbrl_dsl import Rules
from pbrl_tui.store.run import Run

DOCS = Path(__file__).parents[1] / "docs"
SIMULATED = " --teacher oracle --labels 3 --steps 0 --set evaluation=0"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def follow(command, page, truth):
    """Run the page's commands, with a simulated teacher that judges by `truth` in the reader's place."""
    Path("truth.pbrl").write_text(f"reward r {{\n  otherwise -> {truth}\n}}\n")
    for line in "".join(blocks(page, "sh")).splitlines():
        stand_in = f"{SIMULATED} --set truth=truth.pbrl" * line.startswith("pbrl teach")
        outcome = command(line.removeprefix("pbrl ") + stand_in)
        assert outcome.status == 0, outcome.err


def test_your_environment(command):
    Path("cart.py").write_text(blocks("your-environment.md", "python")[0])
    follow(command, "your-environment.md", "-abs(x)")
    (folder,) = Path("runs").iterdir()
    assert Run(folder).features.names == ("x", "v", "push", "info_energy")


def test_your_data(command):
    for name, text in zip(("episodes.csv", "labels.csv"), blocks("your-data.md", "csv"), strict=True):
        Path(name).write_text(text)
    follow(command, "your-data.md", "speed - tilt_rad")
    assert Rules.load("reward.pbrl").features == Rules.load("mine.pbrl").features == ("speed", "tilt_rad")
    returns = [float(line.split(",")[1]) for line in command("score reward.pbrl episodes.csv").out.splitlines()[1:]]
    assert returns[0] > max(returns[1:])
