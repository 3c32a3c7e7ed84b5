"""How long a person waits, in a real pty at 80x24, and what the processes use while nobody is there.

python benchmarks/waiting.py [--env ID] [--launches N] [--labels N] [--look SECONDS]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from pbrl_tui.store.run import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from crashes import engines, kill_engine
from terminal import PBRL, Terminal


def when(terminal, condition):
    """The moment at which `condition` first holds for the screen's lines."""
    seen, deadline = 0, time.monotonic() + 120
    while time.monotonic() < deadline:
        if seen != (seen := len(terminal.output)):
            now = time.monotonic()
            if condition(terminal.lines):
                return now
        time.sleep(0.002)
    raise TimeoutError(terminal.text)


def played(lines):
    """How many cells of the left timeline are lit; None without a clip."""
    return lines[-4][:40].count("━") if "●" in lines[-5] else None


def cpu_share(processes, seconds):
    def used():
        return sum(sum(each.cpu_times()[:2]) for each in processes)

    before = used()
    time.sleep(seconds)
    return 100 * (used() - before) / seconds


def label(terminal, folder, labels, look):
    """Each wait from a key to the first frame of the next pair, and whether the agent was training then."""
    run, waits = Run(folder), []
    for number in range(labels):
        when(terminal, lambda lines: (played(lines) or 0) > 2)
        time.sleep(look)
        when(terminal, lambda lines: (played(lines) or 0) > 2)  # so that the next pair's empty timeline differs
        pair = run.labels.waiting()[0]
        left, right = (run.episodes[clip.episode].rewards.sum() for clip in (pair.left, pair.right))
        training, pressed = run.status().state == "running", time.monotonic()
        terminal.press("left" if left > right else "right")
        waits.append((when(terminal, lambda lines: played(lines) in (0, 1)) - pressed, training))
        terminal.wait(f" {number + 1} of ")
    return waits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="pendulum")
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--look", type=float, default=1.2, help="seconds spent on each pair")
    options = parser.parse_args()
    times = {name: [] for name in ("`pbrl --help`", "Home screen", "First screen of `pbrl teach`", "First pair")}
    helps, homes, screens, pairs = times.values()
    shares = {}
    for launch in range(options.launches):
        started = time.monotonic()
        subprocess.run([PBRL, "--help"], capture_output=True, check=True)
        helps.append(time.monotonic() - started)
        with tempfile.TemporaryDirectory() as root:
            with Terminal([PBRL], cwd=root) as home:
                homes.append(when(home, lambda lines: "Pendulum" in "".join(lines)) - home.started)
            # Long enough that the agent has training to do for as long as labels come.
            folder, plan = Path(root, "run"), ["--labels", 100, "--steps", 400_000, "--seed", launch]
            try:
                with Terminal([PBRL, "teach", options.env, "--out", folder, *plan]) as terminal:
                    screens.append(when(terminal, lambda lines: "Which is better" in lines[0]) - terminal.started)
                    pairs.append(when(terminal, lambda lines: played(lines) is not None) - terminal.started)
                    if launch == options.launches - 1 and options.labels:
                        waits = label(terminal, folder, options.labels, options.look)
                        times["Next pair"] = [wait for wait, _ in waits]
                        times["Next pair, while the agent trains"] = [wait for wait, training in waits if training]
                        terminal.wait(lambda: Run(folder).status().state == "waiting", 300)  # noqa: B023
                        time.sleep(6)
                        screen = [psutil.Process(terminal.pid), *psutil.Process(terminal.pid).children()]
                        screen = [each for each in screen if each not in engines(folder)]
                        shares["The screen, playing"] = cpu_share(screen, 5)
                        terminal.press("space")
                        shares["The screen, paused"] = cpu_share(screen, 5)
                        terminal.hang_up()
                        time.sleep(20)
                        shares["The engine, left waiting"] = cpu_share(engines(folder), 10)
            finally:
                kill_engine(folder)
    print("| Wait | Times | Median ms | 95% ms |\n|---|--:|--:|--:|")
    for name, seconds in times.items():
        median, worst = 1000 * np.percentile(seconds or [np.nan], [50, 95])
        print(f"| {name} | {len(seconds)} | {median:,.0f} | {worst:,.0f} |")
    print("\n| Process | Share of a core |\n|---|--:|")
    for name, share in shares.items():
        print(f"| {name} | {share:.1f}% |")


if __name__ == "__main__":
    main()
