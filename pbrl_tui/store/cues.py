"""What happened in a coaching run: every step, every cue, and the learner as it stood before each cue."""

import io
import json
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Array
from pbrl_tui.data.feedback import Cue
from pbrl_tui.errors import RunError
from pbrl_tui.store.run import Run

State = dict[str, Array]
"""A learner: `layer0`, `layer1`, ... of shape (inputs + 1, outputs), the bias last. Other keys are its optimiser's."""


@dataclass(frozen=True)
class CoachedStep:
    """All that a learner may know of a step."""

    episode: int
    seconds: float
    """When its outcome came on screen, on a clock that skips long pauses."""
    action: int
    features: Array
    probabilities: Array


@dataclass(frozen=True)
class Outcome:
    """What only reports may know of a step."""

    reward: float
    measures: Mapping[str, float]


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise RunError(
            "The record of this run's coaching, in run.db, is damaged. Copy the run again, or restore it from a backup."
        ) from error


class CueLog:
    def __init__(self, run: Run) -> None:
        self._database = run.database
        if not self._database.value("SELECT 1 FROM sqlite_master WHERE name = 'learner'"):
            self._database.migrate()

    @_decoding()
    def cues(self) -> list[Cue]:
        """The cues that stand, in the order given."""
        rows = self._database.query("SELECT sign, seen, credit FROM cues WHERE undone IS NULL ORDER BY id")
        return [Cue(sign, seen, tuple(json.loads(credit))) for sign, seen, credit in rows]

    @_decoding()
    def steps(self) -> list[CoachedStep]:
        rows = self._database.query("SELECT episode, seconds, action, features, probabilities FROM steps ORDER BY id")
        return [
            CoachedStep(episode, seconds, action, np.frombuffer(features, "<f4"), np.frombuffer(probabilities, "<f4"))
            for episode, seconds, action, features, probabilities in rows
        ]

    @_decoding()
    def column(self, name: Literal["episode", "seconds", "action", "reward"]) -> NDArray[Any]:
        """One value for each step."""
        values = [value for (value,) in self._database.query(f"SELECT {name} FROM steps ORDER BY id")]
        return np.array(values, int if name in ("episode", "action") else float)

    @_decoding()
    def measures(self) -> dict[str, Array]:
        """Each number that the environment put in `info`, for each step; NaN where a step lacked it."""
        rows = [json.loads(text) for (text,) in self._database.query("SELECT measures FROM steps ORDER BY id")]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}

    @_decoding()
    def state(self, cues: int | None = None) -> State | None:
        """The learner as last saved, or as it last stood with only the first `cues` cues."""
        earlier = "SELECT before FROM cues WHERE undone IS NULL ORDER BY id LIMIT 1 OFFSET ?"
        packed = None if cues is None else self._database.value(earlier, cues)
        packed = packed or self._database.value("SELECT state FROM learner")
        return dict(np.load(io.BytesIO(packed), allow_pickle=False)) if packed else None

    @_decoding()
    def undone(self) -> list[range]:
        """For each undone cue, the steps from the first that it credited until it was undone."""
        rows = self._database.query("SELECT seen, credit, undone FROM cues WHERE undone IS NOT NULL")
        return [range(seen + 1 - len(json.loads(credit)), undone) for seen, credit, undone in rows]

    def save(self, first: int, steps: Sequence[CoachedStep], outcomes: Sequence[Outcome], state: State) -> None:
        """Add steps, numbered from `first`, together with the learner as it stands after them."""
        rows = []
        for number, (step, outcome) in enumerate(zip(steps, outcomes, strict=True), first):
            arrays = (each.astype("<f4").tobytes() for each in (step.features, step.probabilities))
            rows.append(
                (number, step.episode, step.seconds, step.action, *arrays, outcome.reward, json.dumps(outcome.measures))
            )
        with self._database.transaction():
            self._database.write_many("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            self._database.write("REPLACE INTO learner VALUES (0, ?)", _pack(state))

    def add(self, cue: Cue, before: State) -> None:
        self._database.write(
            "INSERT INTO cues VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?)",
            *(cue.sign, cue.step, cue.seen, json.dumps(cue.credit), time.time(), _pack(before)),
        )

    def undo(self, keep: int, now: int) -> None:
        """Undo all but the first `keep` cues, `now` steps into the run. They stay on record."""
        later = "SELECT id FROM cues WHERE undone IS NULL ORDER BY id LIMIT -1 OFFSET ?"
        self._database.write(f"UPDATE cues SET undone = ? WHERE id IN ({later})", now, keep)


def layers(state: State) -> list[Array]:
    """The policy in a state: each layer's (outputs, inputs) weights, then its biases."""
    return [part for name, layer in state.items() if name.startswith("layer") for part in (layer[:-1].T, layer[-1])]


def _pack(state: State) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **state)
    return file.getvalue()
