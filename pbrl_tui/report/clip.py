"""A moving picture of a run's agent."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

from PIL import Image

from pbrl_tui.agents.load import Predictor, load_policy
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame, NoPicture
from pbrl_tui.envs.probe import describe, try_rendering
from pbrl_tui.envs.replay import frames
from pbrl_tui.errors import InputError
from pbrl_tui.explain.study import Study
from pbrl_tui.store.trust import trusted_environment

SIDE = 360
MAX_STEPS = 500
MAX_FPS = 25


class Film(NamedTuple):
    webp: bytes
    title: str
    note: str


def film(study: Study) -> Film:
    """The agent on a fresh episode or, with no agent, the best-looking episode on record.

    This loads the run's environment. Raises `PbrlError` with the reason if there can be no picture.
    """
    run = study.run
    alone = (profile := run.meta.profile) and profile.sharing == "nothing"  # a report must not move a real robot
    filmed = run.episodes.filmed() if alone else []
    if alone and not filmed:
        raise NoPicture("No episode was filmed, and the environment has no second copy to play one in.")
    fps = run.meta.fps
    stride = max(round(fps / MAX_FPS), 1)
    with ExitStack() as stack:
        if filmed:
            shots = frames(None, run.episodes[filmed[-1]], range(0, MAX_STEPS, stride))
            title, note = f"Episode {study.evidence.name(filmed[-1])}", "The last episode that was filmed."
        else:
            recorder = stack.enter_context(closing(RemoteRecorder(describe(trusted_environment(run)), render=True)))
            shots, title, note = _played(study, recorder, stride)
        first, *rest = map(_fitted, shots)
    file = io.BytesIO()
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=round(1000 * stride / fps), method=0)
    return Film(file.getvalue(), title, note)


def _played(study: Study, recorder: RemoteRecorder, stride: int) -> tuple[Iterator[Frame], str, str]:
    run = study.run
    if (problem := recorder.call(try_rendering).problem) is not None:
        raise NoPicture(problem or f"{recorder.task.id} draws no pictures.")
    try:
        return (
            _acted(recorder, load_policy(run.folder), stride),
            "The agent",
            "On an episode that it has not trained on.",
        )
    except InputError:
        if not (study.scores and len(study.scores.returns)):
            raise NoPicture("The run has no agent.") from None
    best = int(study.scores.returns.argmax())
    shots = frames(recorder, run.episodes[best], range(0, MAX_STEPS, stride), run.features.columns)
    return shots, f"Episode {study.evidence.name(best)}", "The recorded episode that the rules rate highest."


def _acted(recorder: RemoteRecorder, policy: Predictor, stride: int) -> Iterator[Frame]:
    recorder.reset(0)
    for step in range(MAX_STEPS):
        if step % stride == 0:
            yield recorder.frame()
        if recorder.step(policy.predict(recorder.observation)[0]) is not None:
            break
    yield recorder.frame()


def _fitted(frame: Frame) -> Image.Image:
    scale = SIDE / max(frame.shape[:2])
    return Image.fromarray(frame).resize((round(frame.shape[1] * scale), round(frame.shape[0] * scale)))
