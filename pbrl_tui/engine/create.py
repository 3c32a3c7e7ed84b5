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

from pbrl_dsl import Rules
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.engine.script_text import experiment_text
from pbrl_tui.engine.session import keep_trial
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.probe import probe
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings import Coach, Collect, Environment, Fit, Learning, Settings, Teach, declared, resolve, values
from pbrl_tui.store.edits import publish
from pbrl_tui.store.export import constraints_at, load_rules, rules_at
from pbrl_tui.store.files import write_text
from pbrl_tui.store.meta import Extension
from pbrl_tui.store.run import EXPERIMENT, Run, is_run
from pbrl_tui.store.tables.episodes import read_episodes
from pbrl_tui.store.tables.labels import pool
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
        recording, labels = fit_data(settings, environment.horizon if environment else None)
    task, profile, *_ = probe(environment) if environment and not recording else (None, None)
    environment = task.environment if task else environment
    if isinstance(settings, Teach) and settings.from_:
        recording = _to_label(Path(settings.from_), settings, task)
    subject = recording or task
    if subject is None:
        raise InputError(f"{type(settings).__name__.lower()} needs an environment.")
    rules = _given_rules(settings)
    features = subject.features
    if features.aliases:
        needs = [need for each in rules.values() for need in each.needs]
        features = features.spelt([*needs, *values(settings).get("features", ())])
    _check_needs(settings, rules, features, environment.id if environment else None)
    if values(settings).get("tensorboard") and not find_spec("tensorboard"):
        raise InputError("tensorboard is not installed. Install it beside pbrl, with `pip install tensorboard`.")
    if task and isinstance(settings, Coach) and settings.teacher != "human":
        with closing(RemoteRecorder(task)) as recorder:
            recorder.call(_check_aim)

    paths = {name: f"given-{name}.pbrl" for name in rules}
    if isinstance(settings, Fit) or settings.offline:
        paths |= {"from": "."} if settings.offline else {"episodes": ".", "labels": "."}
    if isinstance(settings, Collect) and settings.policy not in ("random", "pilot"):
        paths["policy"] = str(Run(settings.policy).folder.resolve())
    settings = resolve(type(settings), values(settings) | paths)
    folder = out or _new_folder(environment)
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
    return run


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


def fit_data(
    settings: Fit, default_horizon: int | None = None, horizon: int | None = None
) -> tuple[Recording, list[Label]]:
    """The episodes and labels to fit. `horizon` replaces the episodes' own; the default serves if they have none."""
    if not (settings.episodes and settings.labels):
        raise InputError("fit needs episodes and labels.")
    given = load_rules(Path(settings.rules)) if settings.rules else None
    default_horizon = default_horizon or (given.horizon if given else None)
    recording = read_episodes(settings.episodes, default_horizon, _named(settings))
    recording, labels = pool(replace(recording, horizon=horizon or recording.horizon), settings.labels)
    if not labels:
        raise InputError(f"There are no labels in {', '.join(settings.labels)}.")
    return recording.suited_to(given) if given else recording, labels


def _named(settings: Learning) -> list[str]:
    """The features that a user has asked for, by the `features` setting or in rules of their own."""
    rules = load_rules(Path(settings.rules)) if settings.rules else None
    return [*settings.features, *(rules.needs + rules.ignored if rules else ())]


def _to_label(source: Path, settings: Teach, task: Task | None) -> Recording:
    recording = read_episodes(source, task.declared_limit if task else None, _named(settings))
    if len(recording.episodes) < 2 and not settings.clip:
        raise InputError(f"{source} has only one episode. To compare clips of it, add --set clip=STEPS.")
    if settings.teacher != "human" and not settings.truth and recording.true_rewards() is None:
        raise InputError(f"{source} has no reward column for a simulated teacher to judge by. Add --set truth=RULES.")
    if task:
        theirs, ours = set(recording.features.names), set(task.features.spelt(recording.features.names).names)
        if not (theirs <= ours or ours <= theirs):
            raise InputError(
                f"{source} has the features {', '.join(recording.features.names)}, but {task.id} has "
                f"{', '.join(task.features.names)}. Name the environment that made these episodes, or none."
            )
    return recording


def _given_rules(settings: Settings) -> dict[str, Rules]:
    """The rules that the settings name, by setting."""
    rules = {}
    for name, value in values(settings).items():
        if value and name == "rules":
            rules[name] = constraints_at(Path(value)).rules if is_run(Path(value)) else load_rules(Path(value))
        elif value and declared(type(settings))[name].source == "rules":
            rules[name] = rules_at(Path(value))
    return rules


def _check_needs(settings: Settings, rules: dict[str, Rules], features: Features, env: str | None) -> None:
    """Raise unless there is every feature that the settings and their `rules` name."""
    given = values(settings)
    for name, each in rules.items():
        missing = ", ".join(need for need in each.needs if need not in features.columns)
        if missing and each.env not in (None, env):
            raise InputError(f"{given[name]} was made for {each.env}, and needs {missing}, which this run lacks.")
        each.require(features.columns)
    derived = [name for each in ("rules", "reward") if each in rules for name in rules[each].derived]
    known = [*features.columns, *derived]
    for name in (*given.get("features", ()), *given.get("gauges", ())):
        if name not in known:
            hint = suggest(name, known) or f" There are {', '.join(features.names)}."
            raise InputError(f"There is no feature {name!r}.{hint}")


def _new_folder(environment: Environment | None) -> Path:
    name = re.sub(r"\W+", "-", Path(environment.id).name.lower()) if environment else "recorded"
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
