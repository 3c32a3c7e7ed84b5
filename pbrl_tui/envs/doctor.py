"""Puts what a trial of an environment showed into words: what will work, what will not, and how to fix it."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pbrl_tui.data.bookkeeping import is_bookkeeping
from pbrl_tui.envs.faults import Fault
from pbrl_tui.envs.probe import DEFAULT_COPIES, Trial, probe, probe_rendering
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment

SLOW_FRAME = 0.02


class Finding(NamedTuple):
    """A note is something that pbrl works around. A problem stops it."""

    level: Literal["ok", "note", "problem"]
    topic: str
    text: str
    fix: str = ""


def examine(environment: Environment) -> Iterator[Finding]:
    try:
        trial = probe(environment)
    except Fault as fault:
        yield Finding("problem", "stepping", *fault.args)
        return
    task, profile = trial.task, trial.profile
    yield Finding("ok", "environment", task.id)
    if trial.stray:
        yield Finding("note", "observations", f"{trial.stray}; it is used as it is", "Correct the observation_space.")
    else:
        yield Finding("ok", "observations", _brief(task.spaces[0]))
    yield Finding("ok", "actions", _brief(task.spaces[1]))
    yield _horizon(trial)
    yield from _features(trial)
    if early := [len(episode) for episode in trial.episodes if episode.terminated]:
        share = f"{len(early)} of {len(trial.episodes)}"
        yield Finding(
            "ok", "endings", f"{share} random episodes terminated, after {np.mean(early):.0f} steps on average"
        )
    yield _speed(profile)
    yield _copies(task, profile)
    yield _rendering(task)
    yield _repeatability(profile)


def _horizon(trial: Trial) -> Finding:
    task, fix = trial.task, "Choose a limit with --set horizon=N."
    if task.horizon == task.declared_limit:
        return Finding("ok", "horizon", f"{task.horizon:,} steps")
    if any(not episode.terminated and len(episode) == task.horizon for episode in trial.episodes):
        return Finding("ok", "horizon", f"{task.horizon:,} steps, at which the environment truncates an episode itself")
    if task.horizon < task.limit:
        text = f"no limit was met, so it follows the longest episode, now {task.horizon:,} steps, up to {task.limit:,}"
        return Finding("note", "horizon", text, fix)
    return Finding("note", "horizon", f"there is no time limit, so episodes stop after {task.limit:,} steps", fix)


def _features(trial: Trial) -> Iterator[Finding]:
    task = trial.task
    names, observed = _listed(task.features.names), task.features.observed
    if any(part.image for part in task.observations.parts) and not task.environment.info:
        fix = "Put what matters in each step's info, and add --set info=KEY,..."
        yield Finding("note", "features", f"images are not features, so rules can speak only of {names}", fix)
    elif any(re.fullmatch(r"obs(_\d+)*", name) for name in observed):
        fix = f"Name the observed values, {len(observed)} in all, with --set names=A,B,..."
        yield Finding("note", "features", f"{names} say nothing to a reader", fix)
    else:
        yield Finding("ok", "features", names)
    if spare := [key for key in trial.numbers_in_info if key not in task.environment.info and not is_bookkeeping(key)]:
        yield Finding("ok", "info", f"could be features too, with --set info=KEY,...: {_listed(spare)}")


def _speed(profile: Profile) -> Finding:
    seconds = 1e5 * profile.step_seconds
    total = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
    text = f"{1 / profile.step_seconds:,.0f} steps a second; 100,000 take one copy {total}"
    fix = "Turn off any drawing or sleeping in step(), or run more at once with --set copies=N."
    return Finding("note", "speed", text, fix) if profile.slow else Finding("ok", "speed", text)


def _copies(task: Task, profile: Profile) -> Finding:
    if profile.sharing == "nothing":
        return Finding("ok" if task.environment.copies == 1 else "note", "copies", f"one, since {profile.reason}")
    reason = profile.reason or "steps are slow" * profile.slow
    where = f"each in a process of its own, since {reason}" if reason else "in one process"
    return Finding("ok", "copies", f"{task.environment.copies or DEFAULT_COPIES}, {where}")


def _rendering(task: Task) -> Finding:
    problem, shape, seconds = probe_rendering(task)
    if problem:
        fix = "Make it draw with no display."
        return Finding("note", "rendering", f"{problem} Clips are plots of the features", fix)
    if problem is not None:
        fix = 'For video, take render_mode="rgb_array", list it in metadata["render_modes"], and return an RGB array.'
        return Finding("note", "rendering", "there are no RGB frames, so clips are plots of the features", fix)
    text = f"{shape[1]}x{shape[0]}, {seconds * 1000:.1f} ms a frame, shown at {task.fps:g} a second"
    if seconds < SLOW_FRAME:
        return Finding("ok", "rendering", text)
    fix = "Draw smaller frames: 200 pixels will do."
    return Finding("note", "rendering", f"{text}, so clips are slow to load", fix)


def _repeatability(profile: Profile) -> Finding:
    if profile.repeatable:
        return Finding("ok", "repeatability", "a seed and the actions give the same episode again")
    text = "a seed and the actions give another episode, so any video is filmed as it happens and no run repeats"
    fix = "Call super().reset(seed=seed), draw all randomness from self.np_random, and reset all state."
    return Finding("note", "repeatability", text, fix)


def _brief(thing: object) -> str:
    text = " ".join(str(thing).split())
    return text if len(text) <= 160 else f"{text[:157]}..."


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:30]) + f" and {len(names) - 30:,} more" * (len(names) > 30)
