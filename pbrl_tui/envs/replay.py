"""Shows a recorded episode again."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame, NoPicture
from pbrl_tui.envs.recorder import EpisodeRecorder


def frames(
    recorder: EpisodeRecorder | RemoteRecorder | None,
    episode: Episode,
    wanted: range | None = None,
    columns: Sequence[str] = (),
) -> Iterator[Frame]:
    """The `wanted` frames, or all: frame t shows the state before step t, and frame len(episode) the last state.

    `recorder` renders, or is None where the task does not. `columns` names the episode's, if they are not the task's.
    Each replayed step is checked against the recording, so `NoPicture` may come after some frames, but a false frame
    never does.
    """
    wanted = range(len(episode) + 1) if wanted is None else wanted
    if episode.film:
        for step in range(wanted.start, min(wanted.stop, len(episode.film)), wanted.step):
            yield np.array(Image.open(io.BytesIO(episode.film[step])))
        return
    if recorder is None or episode.seed is None:
        raise NoPicture("This episode has neither a film nor a seed to replay it from.")
    features, actions = recorder.task.features.spelt(columns), recorder.task.actions
    recorded = {name: place for place, name in enumerate(columns or features.columns)}
    acted = features.acted[: len(actions.low)]
    if not {*acted} <= recorded.keys() or (features.observed and recorded.keys().isdisjoint(features.observed)):
        raise NoPicture(f"To replay an episode, its table needs {', '.join(acted)} and something that was observed.")
    ours, theirs = np.array([(i, recorded[name]) for i, name in enumerate(features.columns) if name in recorded]).T
    taken = episode.rows[:, [recorded[name] for name in acted]]
    recorder.reset(episode.seed)
    for step, row in enumerate(episode.rows[: wanted.stop]):
        frame = recorder.frame() if step in wanted else None
        recorder.step(actions.build(taken[step]))
        if not np.allclose(recorder.rows[-1][ours], row[theirs], rtol=1e-4, atol=1e-4):  # tables are often rounded
            raise NoPicture(f"Replaying this episode from its seed gives something else at step {step}.")
        if frame is not None:
            yield frame
    if len(episode) in wanted:
        yield recorder.frame()
