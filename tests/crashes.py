"""Works a run through its screen, and kills the screen or the engine at random moments."""

import re
import time
from contextlib import suppress

import psutil
from terminal import PBRL, Terminal

from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.files import load_arrays
from pbrl_tui.store.run import CHECKPOINT, Run

_COUNT = re.compile(r"(\d+)(?: of \d+ labels|/\d+ cues)")


def engines(folder):
    command = ["pbrl_tui.engine", str(folder.resolve())]
    found = [each for each in psutil.process_iter(["cmdline", "ppid"]) if (each.info["cmdline"] or [])[-2:] == command]
    return [each for each in found if each.info["ppid"] not in {other.pid for other in found}]  # not their workers


def kill_engine(folder):
    for engine in engines(folder):
        with suppress(psutil.NoSuchProcess):
            engine.kill()


def stored(folder):
    run = Run(folder)
    assert run.database.value("PRAGMA integrity_check") == "ok"
    return [(cue.sign, cue.step) for cue in CueLog(run).cues()] if run.kind == "coach" else run.labels.labelled()


def learnt(folder):
    """The checkpoint's steps, optimiser updates and transitions in the replay buffer."""
    if not (folder / CHECKPOINT).exists():
        return 0, 0, 0
    saved = load_arrays(folder / CHECKPOINT)
    return int(saved["step"]), int(saved.get("critic/0/step", 0)), int(saved["memory/dones"].size)


def crash(folder, victim, seconds, rng, *, least=0):
    """Open the run and answer for `seconds`, and until the screen counts `least`. Then kill -9 the `victim`.

    Returns the count that the screen had acknowledged.
    """
    coaching, before = Run(folder).kind == "coach", stored(folder)
    with Terminal([PBRL, "open", folder]) as terminal:

        def count():
            return int(found[1]) if (found := _COUNT.search(terminal.lines[0])) else 0

        def done():
            if coaching and re.search("Space starts|Paused", terminal.text):
                terminal.press("space")
            terminal.press(rng.choice(["+", "-"] if coaching else ["left", "right"]), "ctrl+g")
            left = terminal.started + seconds - time.monotonic()
            time.sleep(min(left, 0.3) if left > 0 else rng.uniform(0, 0.3))
            return time.monotonic() >= terminal.started + seconds and count() >= least

        terminal.wait(done)
        assert len(engines(folder)) <= 1
        kill_engine(folder) if victim == "engine" else terminal.process.kill(9)
        time.sleep(0.1)
        acknowledged = count()
    after = stored(folder)
    assert len(after) >= acknowledged, f"The screen acknowledged {acknowledged}, and {len(after)} are stored."
    assert after[: len(before)] == before
    return acknowledged
