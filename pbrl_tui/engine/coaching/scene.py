"""Describes a coaching session for the screen."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from pbrl_tui.agents.coach.actions import meanings
from pbrl_tui.data.arrays import Floats
from pbrl_tui.engine.coaching.link import STRIP, Scene
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.recorder import EpisodeRecorder

_MAX_SIDE = 300
_MAX_READINGS = 60


def scene(coaching: CoachingSession, pace: float, *, paused: bool, news: str = "") -> Scene:
    recorder, steps = coaching.recorder, coaching.steps
    recent = range(len(steps))[-STRIP:]
    credit = dict.fromkeys(recent, 0.0)
    for cue in coaching.cues[-STRIP:]:
        for step, share in zip(cue.steps, cue.credit, strict=True):
            if step in credit:
                credit[step] += cue.sign * share
    names, other = recorder.call(_shown, coaching.extractor.actions.grid, coaching.renders)
    picture, overview = _pictures(coaching.extractor.picture(recorder.observation), other)
    return Scene(
        frame=coaching.frame,
        step=len(steps) - 1,
        episode=coaching.episode,
        paused=paused,
        pace=pace,
        actions=names,
        probabilities=steps[-1].probabilities.tolist() if recorder.rewards else [],
        recent=[steps[step].action for step in recent],
        credit=list(credit.values()),
        cues=[(cue.sign, cue.step) for cue in coaching.cues],
        picture=picture,
        overview=overview,
        readings=_readings(recorder, coaching.settings.gauges),
        news=news,
    )


def _readings(recorder: RemoteRecorder, chosen: Sequence[str]) -> list[tuple[str, float]]:
    """The first of what is observed now, or else the `chosen` features, which may include the last action's."""
    features, observed = recorder.task.features, recorder.task.observations.read(recorder.observation).tolist()
    acted = recorder.rows[-1][len(observed) :].tolist() if recorder.rows else []
    values = dict(zip(features.names, observed + acted, strict=False))
    return [(name, values[name]) for name in chosen or features.observed[:_MAX_READINGS] if name in values]


def _shown(recorder: EpisodeRecorder, grid: Floats, renders: bool) -> tuple[list[str], Frame | None]:
    """The actions' names, and the environment's map or else its own rendering."""
    names = meanings(recorder.env.unwrapped, grid)
    if recorder.env.has_wrapper_attr("render_map"):
        return names, _shrunk(recorder.env.get_wrapper_attr("render_map")())
    return names, _shrunk(recorder.frame()) if renders else None


def _pictures(seen: Frame | None, other: Frame | None) -> tuple[Frame | None, Frame | None]:
    """What the agent sees, and the other picture. A lone picture comes first."""
    if seen is None:
        return other, None
    seen = _shrunk(seen if seen.shape[-1] == 3 else seen[..., [-1] * 3])  # grey, or the newest of a stack
    return seen, None if other is None or np.array_equal(seen, other) else other


def _shrunk(picture: Frame) -> Frame:
    return np.asarray(Image.fromarray(picture).reduce(-(-max(picture.shape) // _MAX_SIDE)))
