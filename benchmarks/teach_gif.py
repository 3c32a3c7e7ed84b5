"""Records the real `pbrl teach` in a terminal, as docs/images/teach-robot.gif.

python benchmarks/teach_gif.py [--env Hopper-v5] [--labels 60] [--steps 80000] [--seed N] [--out FILE.gif]

A script presses the keys, and prefers the clip with the higher true return. The recording runs at real speed, but
keeps only the first two pairs, the last two, and the finished agent.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from pbrl_tui.store.run import Run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from screenshot import draw
from staged import answer
from terminal import PBRL, Terminal

FPS, PAIR_SECONDS, AGENT_SECONDS = 12, 2.5, 5
PATIENCE = 1800


def record(terminal, seconds):
    """Pictures of the screen, each with the milliseconds for which it stood."""
    terminal.wait(lambda: "Drawing" not in terminal.text and any(glyph in terminal.text for glyph in "▌▐▟▙"))
    started, shots = time.monotonic(), []
    while (now := time.monotonic()) < started + seconds:
        with terminal.lock:
            picture = draw(terminal.screen)
        time.sleep(max(now + 1 / FPS - time.monotonic(), 0.01))
        shots.append((picture, round(1000 * (time.monotonic() - now), -1)))
    return shots


def better(run, pair):
    left, right = (run.episodes[clip.episode].rewards[clip.start :][: clip.length].sum() for clip in pair.clips)
    return "down" if left == right else "left" if left > right else "right"


def save(shots, path):
    """With one palette for all frames, so that each stores only what has changed."""
    pictures, durations = zip(*shots, strict=True)
    some = pictures[:: len(pictures) // 12 + 1]
    strip = Image.new("RGB", (some[0].width, some[0].height * len(some)))
    for i, picture in enumerate(some):
        strip.paste(picture, (0, i * picture.height))
    palette = strip.quantize(255)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    first.save(path, save_all=True, append_images=rest, duration=list(durations), loop=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="Hopper-v5")
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--steps", type=int, default=80_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images/teach-robot.gif")
    options, shots = parser.parse_args(), []
    settings = [f"--{name}={getattr(options, name)}" for name in ("labels", "steps", "seed")]
    with (
        tempfile.TemporaryDirectory() as folder,
        Terminal([PBRL, "teach", options.env, *settings, "--out", "runs/robot"], cwd=folder) as terminal,
    ):
        terminal.wait("Which is better?", PATIENCE)
        run = Run(Path(folder, "runs/robot"))
        while run.labels.used < options.labels:
            terminal.wait(lambda: run.labels.waiting() or run.status().state in ("finished", "failed"), PATIENCE)
            if not run.labels.waiting():
                break
            if not 2 <= run.labels.used < options.labels - 2:
                time.sleep(0.2)
                shots += record(terminal, PAIR_SECONDS)
            answer(terminal, run, better(run, run.labels.waiting()[0]))
        terminal.wait("Finished", PATIENCE)
        time.sleep(1)
        shots += record(terminal, AGENT_SECONDS)
        save(shots, options.out)
        print(f"{terminal.text}\n{options.out}: {len(shots)} frames, {options.out.stat().st_size:,} bytes")
        terminal.press("q")
        terminal.exit_status()


if __name__ == "__main__":
    main()
