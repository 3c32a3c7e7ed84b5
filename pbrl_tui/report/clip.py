"""The report's moving picture of a run's agent."""

import io
from collections.abc import Iterable
from typing import NamedTuple

from PIL import Image

from pbrl_tui.agents.playback import film_agent, fitted, frame_stride, has_one_copy, kept_policy, open_environment
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import NoPicture
from pbrl_tui.envs.probe import try_rendering
from pbrl_tui.envs.replay import frames
from pbrl_tui.errors import InputError
from pbrl_tui.explain.study import Study
from pbrl_tui.store.run import Run

SIDE = 360
MAX_STEPS = 500


class Film(NamedTuple):
    webp: bytes
    title: str
    note: str


def film(study: Study) -> Film:
    """The agent on a fresh episode or, with no agent, the best-looking episode on record.

    This loads the run's environment. Raises `PbrlError` with the reason if there can be no picture.
    """
    run = study.run
    if has_one_copy(run):
        if not (filmed := run.episodes.filmed()):
            raise NoPicture("No episode was filmed, and the environment has no second copy to play one in.")
        return _recorded(study, None, filmed[-1], "The last episode that was filmed.")
    with open_environment(run, SIDE) as recorder:
        if (problem := recorder.call(try_rendering).problem) is not None:
            raise NoPicture(problem or f"{recorder.task.id} draws no pictures.")
        try:
            policy = kept_policy(run)
        except InputError:
            if not (study.scores and len(study.scores.returns)):
                raise NoPicture("The run has no agent.") from None
            best = int(study.scores.returns.argmax())
            return _recorded(study, recorder, best, "The recorded episode that the rules rate highest.")
        pictures, _ = film_agent(run, recorder, policy, 0, SIDE, MAX_STEPS // frame_stride(run))
    return Film(_webp(run, pictures.values()), "The agent", "On an episode that it has not trained on.")


def _recorded(study: Study, recorder: RemoteRecorder | None, number: int, note: str) -> Film:
    run = study.run
    shown = frames(recorder, run.episodes[number], range(0, MAX_STEPS, frame_stride(run)), run.features.columns)
    return Film(_webp(run, (fitted(each, SIDE) for each in shown)), f"Episode {study.evidence.name(number)}", note)


def _webp(run: Run, pictures: Iterable[Image.Image]) -> bytes:
    (first, *rest), file = pictures, io.BytesIO()
    milliseconds = round(1000 * frame_stride(run) / run.meta.fps)
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=milliseconds, method=0)
    return file.getvalue()
