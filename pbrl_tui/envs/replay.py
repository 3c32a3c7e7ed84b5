"""Shows a recorded episode again."""

import io
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.task import Player
from pbrl_tui.errors import RunError

Frame = NDArray[np.uint8]


class NoPicture(RunError):
    """The episode cannot be drawn as it happened. Its features can still be plotted."""


def frames(player: Player | None, episode: Episode, wanted: range | None = None) -> Iterator[Frame]:
    """The `wanted` frames, or all: frame t shows the state before step t, and frame len(episode) the last state.

    `player` is a `Player(task, render=True)`, or None where the task does not render. Each replayed step is checked
    against the recording, so `NoPicture` may come after some frames, but a false frame never does.
    """
    wanted = range(len(episode) + 1) if wanted is None else wanted
    if episode.film:
        for step in range(wanted.start, min(wanted.stop, len(episode.film)), wanted.step):
            yield np.array(Image.open(io.BytesIO(episode.film[step])))
        return
    if player is None or episode.seed is None:
        raise NoPicture("This episode has neither a film nor a seed to replay it from.")
    actions = player.task.actions
    first = len(player.task.features.observed)
    player.reset(episode.seed)
    for step, row in enumerate(episode.rows[: wanted.stop]):
        frame = player.frame() if step in wanted else None
        player.step(actions.build(row[first : first + len(actions.low)]))
        if not np.allclose(player.rows[-1], row, rtol=1e-4, atol=1e-6):
            raise NoPicture(f"Replaying this episode from its seed gives something else at step {step}.")
        if frame is not None:
            yield frame
    if len(episode) in wanted:
        yield player.frame()
