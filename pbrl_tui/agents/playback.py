"""A run's kept policy on fresh episodes: for `pbrl play`, the Finished screen and the report."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np
from PIL import Image

from pbrl_tui.agents.load import Predictor, load_policy
from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.probe import describe
from pbrl_tui.envs.view import View, look
from pbrl_tui.errors import InputError
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_environment

_MAX_FPS = 25


def has_one_copy(run: Run) -> bool:
    """Whether the environment may be a real robot, which only the engine and `pbrl play` may move."""
    return (profile := run.meta.profile) is not None and profile.sharing == "nothing"


def kept_policy(run: Run) -> Predictor:
    """Raises `InputError` if the run has none, or if it cannot act just now."""
    policy = load_policy(run.folder)
    if has_one_copy(run) and run.live:
        raise InputError(f"The run is using its environment's only copy. Stop it first, with `pbrl stop {run.word}`.")
    return policy


def open_environment(run: Run, side: int = 0) -> closing[RemoteRecorder]:
    """A copy of the run's environment. With a `side`, it draws, and a MuJoCo scene is that many pixels wide."""
    task = describe(trusted_environment(run))
    task.limit = max(task.limit, run.horizon)
    recorder = RemoteRecorder(task, render=side > 0)
    if side:
        recorder.call(look, View(side, side * 3 // 4))
    return closing(recorder)


def moments(run: Run, recorder: RemoteRecorder, policy: Predictor, seed: int) -> Iterator[Episode | None]:
    """Yields None before each step, and the episode after its last. Training never uses small seeds."""
    task, actions = recorder.task, run.meta.actions
    if task.features != run.features or (actions and actions.bounds != task.actions.bounds):
        raise InputError(f"The features or actions of {task.id} are no longer this run's. Restore the environment.")
    recorder.reset(seed)
    episode = None
    while episode is None:
        yield None
        episode = recorder.step(policy.predict(recorder.observation)[0])
    yield episode


def film_agent(
    run: Run, recorder: RemoteRecorder, policy: Predictor, seed: int, side: int, max_frames: int
) -> tuple[dict[int, Image.Image], Episode]:
    """Pictures by their step, and the episode as far as they go."""
    pictures, stride, episode = {}, frame_stride(run), None
    for step, episode in enumerate(islice(moments(run, recorder, policy, seed), (max_frames - 1) * stride + 1)):
        if step % stride == 0 or episode:
            pictures[step] = fitted(recorder.frame(), side)
    return pictures, episode or Episode(np.array(recorder.rows), rewards=np.array(recorder.rewards))


def frame_stride(run: Run) -> int:
    """Steps from one frame to the next."""
    return max(round(run.meta.fps / _MAX_FPS), 1)


def fitted(frame: Frame, side: int) -> Image.Image:
    """A frame whose longer side is `side`, in 256 colours so that a long film fits in memory."""
    scale = side / max(frame.shape[:2])
    size = max(round(frame.shape[1] * scale), 1), max(round(frame.shape[0] * scale), 1)
    image = Image.fromarray(frame).resize(size, Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS)
    return image.quantize(method=Image.Quantize.FASTOCTREE)
