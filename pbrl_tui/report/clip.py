"""A moving picture of a run's agent."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from PIL import Image

from pbrl_tui.agents.load import Predictor, load_policy
from pbrl_tui.envs.replay import Frame, NoPicture, frames
from pbrl_tui.envs.task import Player, Task
from pbrl_tui.errors import InputError
from pbrl_tui.explain.study import Study

SIDE = 360
MOST_STEPS = 500
MOST_FPS = 25


class Film(NamedTuple):
    webp: bytes
    title: str
    note: str


def film(study: Study) -> Film:
    """The agent on a fresh episode or, with no agent, the best-looking episode on record.

    This loads the run's environment. Raises `PbrlError` with the reason if there can be no picture.
    """
    run = study.run
    if run.environment is None:
        raise NoPicture("The run has no environment.")
    task = Task(run.environment)
    if not task.renders:
        raise NoPicture(f"{task.id} draws no pictures.")
    stride = max(round(task.fps / MOST_FPS), 1)
    with closing(Player(task, render=True)) as player:
        try:
            shots = _acted(player, load_policy(run.folder), stride)
            title, note = "The agent", "On an episode that it has not trained on."
        except InputError:
            if not (study.reading and len(study.reading.returns)):
                raise NoPicture("The run has no agent.") from None
            best = int(study.reading.returns.argmax())
            shots = frames(player, run.episodes[best], range(0, MOST_STEPS, stride))
            title, note = f"Episode {study.evidence.name(best)}", "The recorded episode that the rules rate highest."
        first, *rest = map(_fitted, shots)
    file = io.BytesIO()
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=round(1000 * stride / task.fps), method=0)
    return Film(file.getvalue(), title, note)


def _acted(player: Player, policy: Predictor, stride: int) -> Iterator[Frame]:
    player.reset(0)
    for step in range(MOST_STEPS):
        if step % stride == 0:
            yield player.frame()
        if player.step(policy.predict(player.observation)[0]) is not None:
            break
    yield player.frame()


def _fitted(frame: Frame) -> Image.Image:
    scale = SIDE / max(frame.shape[:2])
    return Image.fromarray(frame).resize((round(frame.shape[1] * scale), round(frame.shape[0] * scale)))
