"""Describes a practice for the screen."""

from typing import Any

import numpy as np
from PIL import Image

from pbrl_tui.agents.coach.menu import meanings
from pbrl_tui.engine.coach_link import STRIP, Picture, Scene
from pbrl_tui.engine.coach_practice import Practice

_LONGEST_SIDE = 300
_MOST_READINGS = 60


def scene(practice: Practice, pace: float, *, paused: bool, news: str = "") -> Scene:
    player, steps = practice.player, practice.steps
    recent = range(len(steps))[-STRIP:]
    credit = dict.fromkeys(recent, 0.0)
    for cue in practice.cues[-STRIP:]:
        for step, share in zip(cue.steps, cue.credit, strict=True):
            if step in credit:
                credit[step] += cue.sign * share
    picture, overview = _pictures(practice)
    values = player.task.observations.read(player.observation).tolist() if picture is None else []
    return Scene(
        frame=practice.frame,
        step=len(steps) - 1,
        episode=practice.episode,
        paused=paused,
        pace=pace,
        actions=meanings(player.env.unwrapped, practice.senses.menu),
        probabilities=steps[-1].probabilities.tolist() if player.rewards else [],
        recent=[steps[step].action for step in recent],
        credit=list(credit.values()),
        cues=[(cue.sign, cue.step) for cue in practice.cues],
        picture=picture,
        overview=overview,
        readings=list(zip(player.task.features.observed, values[:_MOST_READINGS], strict=False)),
        news=news,
    )


def _pictures(practice: Practice) -> tuple[Picture | None, Picture | None]:
    """What the agent sees, and the environment's map or else its own rendering. A lone picture comes first."""
    player = practice.player
    seen = practice.senses.picture(player.observation)
    other: Any = None
    if player.env.has_wrapper_attr("render_map"):
        other = player.env.get_wrapper_attr("render_map")()
    elif player.task.renders:
        other = player.frame()
    if seen is not None and seen.shape[-1] != 3:
        seen = seen[..., [-1] * 3]  # grey, or the newest of a stack
    found = [seen] if np.array_equal(seen, other) else [seen, other]  # type: ignore[arg-type]
    first, second, *_ = [*(_shrunk(each) for each in found if each is not None), None, None]
    return first, second


def _shrunk(picture: Picture) -> Picture:
    return np.asarray(Image.fromarray(picture).reduce(-(-max(picture.shape) // _LONGEST_SIDE)))
