"""Makes a run folder. Every input is checked first, and copied in, so that the folder stands alone."""

import itertools
import re
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pbrl_tui.data.feedback import Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.engine.inputs import check_needs, fit_data, given_rules, to_label
from pbrl_tui.engine.script_text import experiment_text
from pbrl_tui.engine.session import keep_trial
from pbrl_tui.engine.start import given_policy, inherit
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.probe import probe
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.errors import InputError
from pbrl_tui.settings import (
    Coach,
    Environment,
    Fit,
    Learning,
    Settings,
    Teach,
    declared,
    named_code,
    resolve,
    values,
)
from pbrl_tui.settings.code import PROGRAM, located
from pbrl_tui.store.edits import publish
from pbrl_tui.store.files import write_text
from pbrl_tui.store.ledger import code_at, trust
from pbrl_tui.store.meta import Extension
from pbrl_tui.store.run import EXPERIMENT, Run
from pbrl_tui.store.trust import load_learner
from pbrl_tui.store.versions import Version
from pbrl_tui.teachers.coach_aims import aim_for

RUNS = Path("runs")


def create(
    settings: Settings,
    environment: Environment | None,
    out: Path | None = None,
    *,
    described: Recording | None = None,
    labels: Sequence[Label] = (),
) -> Run:
    """A new run, ready for `execute` or `launch`. It goes in `out`, or else in a new folder under runs/.

    `described` gives the features, the horizon and any episodes that have `labels`. No environment is tried then.
    """
    recording = described
    if isinstance(settings, Fit) and not recording:
        if not (settings.episodes and settings.labels):
            raise InputError("fit needs episodes and labels.")
        recording, labels = fit_data(settings.episodes, settings.labels, settings, None)
    task, profile, *_ = probe(environment) if environment and not recording else (None, None)
    environment = task.environment if task else environment
    if isinstance(settings, Teach) and settings.from_:
        recording = to_label(Path(settings.from_), settings, task)
    if isinstance(settings, Learning):
        load_learner(settings.learner)
    subject = recording or task
    if subject is None:
        raise InputError(f"{type(settings).__name__.lower()} needs an environment.")
    rules = given_rules(settings)
    features = subject.features
    if features.aliases:
        needs = [need for each in rules.values() for need in each.needs]
        features = features.spelt([*needs, *values(settings).get("features", ())])
    check_needs(settings, rules, features, environment.id if environment else None)
    if values(settings).get("tensorboard") and not find_spec("tensorboard"):
        raise InputError("tensorboard is not installed. Install it beside pbrl, with `pip install tensorboard`.")
    if task and isinstance(settings, Coach) and settings.teacher != "human":
        with closing(RemoteRecorder(task)) as recorder:
            recorder.call(_check_aim)

    paths = {name: f"given-{name}.pbrl" for name in rules}
    if isinstance(settings, Fit) or settings.offline:
        paths |= {"from": "."} if settings.offline else {"episodes": ".", "labels": "."}
    settings = _located(resolve(type(settings), values(settings) | paths))
    start = values(settings).get("start")
    if start and settings.offline:
        raise InputError("Recorded episodes are labelled with no agent, so --start cannot go with --from.")
    for policy in (start, values(settings).get("policy")):
        if task and policy not in (None, "random", "pilot"):
            given_policy(task, policy)
    folder = out or new_folder(environment)
    with Run.creating(folder, settings, environment, features, subject.horizon) as run:
        if task and profile:
            run.meta.fps = task.fps
            run.meta.actions = task.actions
            keep_trial(run, task, profile)
        if recording:
            run.episodes.add(recording.episodes, [0] * len(recording.episodes), recording.names)
            run.labels.add(labels)
        for name, each in rules.items():
            write_text(run.folder / paths[name], each.text)
        if "reward" in rules:
            publish(run, Version(1, rules["reward"].text, "person"))
        write_text(run.folder / EXPERIMENT, experiment_text(settings, environment))
        if start:
            inherit(run, Path(start))
    return run


def rename_code(run: Run, names: dict[str, str]) -> None:
    """Give a run the learner or policy that the user now names, by setting."""
    if not names:
        return
    settings = _located(resolve(type(run.settings), values(run.settings) | names))
    for setting in named_code(settings).keys() & names:
        trust(code_at(values(settings)[setting]))
    if "learner" in names:
        load_learner(values(settings)["learner"])
    if settings != run.settings:
        with run.claim():
            run.meta.settings = values(settings)
            write_text(run.script, experiment_text(settings, run.environment))


def _located(settings: Settings) -> Settings:
    """With an absolute name for each policy and learner that is not built in."""
    given = values(settings)
    for name, setting in declared(type(settings)).items():
        if setting.may_be_code and given[name] not in (None, *setting.choices):
            given[name] = located(given[name])
    return resolve(type(settings), given)


def _check_aim(recorder: EpisodeRecorder) -> None:
    """Refuse a task that no simulated coach knows."""
    aim_for(recorder.env)


def extend(run: Run, labels: int | None = None, steps: int | None = None) -> None:
    """Give a run that has no engine this many more labels or cues, or steps of training."""
    if not (labels or steps):
        return
    settings, status = run.settings, run.status()
    if labels and run.kind not in ("teach", "coach"):
        raise InputError(f"{run.folder} is a {run.kind} run, which takes no labels.")
    if labels and values(settings)["teacher"] == "function":
        raise InputError(f"{run.folder} was taught by a Python function. Go on with pbrl_tui.teach(..., start=RUN).")
    if steps and (run.kind not in ("teach", "train", "coach") or settings.offline):
        raise InputError(f"{run.folder} has no agent. Train one with `pbrl train ENV --reward {run.word}`.")
    budget = "cues" if run.kind == "coach" else "labels"
    more: dict[str, Any] = {budget: values(settings)[budget] + labels} if labels else {}
    finished = status.state == "finished"
    if steps:
        more["steps"] = max(status.step, 0 if finished else status.steps) + steps
    elif isinstance(settings, Coach):
        more["steps"] = None if finished else settings.steps
    elif labels and isinstance(settings, Teach) and settings.steps:  # as much training for each label as before
        more["steps"] = max(status.step, settings.steps) + settings.steps * labels // settings.labels
    settings = replace(settings, **more)
    with run.claim(), run.database.transaction():
        run.meta.settings = values(settings)
        run.meta.trained = False
        if finished:
            run.meta.extended = Extension(status.step, run.labels.used)
        run.set_status(replace(status, state="stopped", message="Extended."))
    write_text(run.folder / EXPERIMENT, experiment_text(settings, run.environment))


def new_folder(environment: Environment | None) -> Path:
    name = (
        re.sub(r"\W+", "-", Path(environment.id).name.removeprefix(f"{PROGRAM}:").lower())
        if environment
        else "recorded"
    )
    stem = f"{name}-{time.strftime('%m%d-%H%M')}"
    for count in itertools.count(1):
        folder = RUNS / (stem if count == 1 else f"{stem}-{count}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{folder} could not be made: {error.strerror}. Choose a folder with --out.") from error
        break
    return folder
