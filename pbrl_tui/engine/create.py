"""Makes a run folder. Every input is checked first, and copied in, so that the folder stands alone."""

import itertools
import time
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pbrl_dsl import Rules
from pbrl_tui.engine.script_text import experiment_text
from pbrl_tui.envs.features import identifier
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings import Collect, Environment, Fit, Settings, Teach, declared, resolve, values
from pbrl_tui.store.edits import publish
from pbrl_tui.store.export import rules_at
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import EXPERIMENT, Run
from pbrl_tui.store.versions import Version

RUNS = Path("runs")


def create(settings: Settings, environment: Environment | None, out: Path | None = None) -> Run:
    """A new run, ready for `execute` or `launch`. It goes in `out`, or else in a new folder under runs/."""
    given = values(settings)
    task = Task(environment) if environment and not isinstance(settings, Fit) else None
    environment = task.environment if task else environment
    source = given.get("from") or (isinstance(settings, Fit) and settings.episodes)
    recording, labels = None, []
    if source:
        from pbrl_tui.store.tables import read_episodes, read_labels

        recording = read_episodes(Path(source))
        if task and task.features != recording.features:
            _refuse_other_features(task, recording.features.names, source)
            environment = None  # the table lacks columns that replaying needs
        if isinstance(settings, Fit) and settings.labels:
            labels = read_labels([Path(settings.labels)], recording)
    described = recording or task
    if described is None or (isinstance(settings, Fit) and not settings.labels):
        needs = "episodes and labels" if isinstance(settings, Fit) else "an environment"
        raise InputError(f"{type(settings).__name__.lower()} needs {needs}.")
    rules = {
        name: rules_at(Path(given[name]))
        for name, setting in declared(type(settings)).items()
        if setting.source == "rules" and given[name]
    }
    _check(given, rules, described.features.names, described.features.columns)
    if isinstance(settings, Teach) and recording and settings.teacher != "human" and not settings.truth:
        if recording.true_rewards() is None:
            raise InputError(
                f"{source} has no reward column for the {settings.teacher} teacher. Add --set truth=RULES."
            )

    inside = {name: f"given-{name}.pbrl" for name in rules}
    if recording:
        inside |= {"episodes": ".", "labels": "."} if isinstance(settings, Fit) else {"from": "."}
    if isinstance(settings, Collect) and settings.policy not in ("random", "pilot"):
        inside["policy"] = str(Path(settings.policy).resolve())
    settings = resolve(type(settings), given | inside)
    run = Run.create(out or _new_folder(environment), settings, environment, described.features, described.horizon)
    with run.database.transaction():
        if task:
            run.put("fps", task.fps)
            run.put("actions", asdict(task.actions))
        if recording:
            run.episodes.add(recording.episodes, [0] * len(recording.episodes), recording.names)
            run.labels.add(labels)
    for name, each in rules.items():
        write_text(run.folder / inside[name], each.text)
    if "reward" in rules:
        publish(run, Version(1, rules["reward"].text, "person"))
    write_text(run.folder / EXPERIMENT, experiment_text(settings, environment))
    return run


def extend(run: Run, labels: int | None = None, steps: int | None = None) -> None:
    """Give a run that has no engine this many more labels, or steps of training."""
    if not (labels or steps):
        return
    settings, status = run.settings, run.status()
    if labels and run.kind != "teach":
        raise InputError(f"{run.folder} is a {run.kind} run, which takes no labels.")
    if steps and (run.kind not in ("teach", "train", "coach") or getattr(settings, "from_", None)):
        raise InputError(f"{run.folder} has no agent. Train one with `pbrl train ENV --reward {run.folder}`.")
    more: dict[str, Any] = {"labels": settings.labels + labels} if labels else {}
    finished = status.state == "finished"
    if steps or (finished and settings.steps is not None):
        more["steps"] = steps and max(status.step, 0 if finished else status.steps) + steps
    settings = resolve(type(settings), values(settings) | more)
    with run.claim(), run.database.transaction():
        run.put("settings", values(settings))
        if finished:
            run.put("extended", {"step": status.step, "labels": run.labels.used})
        run.set_status(replace(status, state="stopped", message="Extended."))
    write_text(run.folder / EXPERIMENT, experiment_text(settings, run.environment))


def _check(given: dict[str, Any], rules: dict[str, Rules], names: tuple[str, ...], columns: tuple[str, ...]) -> None:
    for each in rules.values():
        each.require(columns)
    known = [*columns, *(rules["rules"].derived if "rules" in rules else ())]
    for name in given.get("features", ()):
        if name not in known:
            raise InputError(f"There is no feature {name!r}.{suggest(name, known) or f' There are {names}.'}")
    if given.get("tensorboard") and not find_spec("tensorboard"):
        raise InputError("tensorboard is not installed. Install pbrl's extra of that name.")


def _refuse_other_features(task: Task, names: tuple[str, ...], source: str) -> None:
    if not set(names) & set(task.features.names):
        raise InputError(
            f"{source} has the features {', '.join(names)}, but {task.id} has {', '.join(task.features.names)}. "
            "Name the environment that made these episodes, or none."
        )


def _new_folder(environment: Environment | None) -> Path:
    name = identifier(Path(environment.id).name.lower()).replace("_", "-") if environment else "recorded"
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
