"""Reads and checks the episodes, labels and rules that a step is given."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pbrl_dsl import Rules
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings import Learning, Settings, Teach, declared, values
from pbrl_tui.store.export import constraints_at, load_rules, rules_at
from pbrl_tui.store.run import is_run
from pbrl_tui.store.tables.columns import Table
from pbrl_tui.store.tables.episodes import read_episodes
from pbrl_tui.store.tables.labels import pool


def fit_data(
    episodes: Table,
    sources: Sequence[Table],
    settings: Learning,
    default_horizon: int | None,
    horizon: int | None = None,
) -> tuple[Recording, list[Label]]:
    """The episodes and labels to fit. `horizon` replaces the episodes' own; the default serves if they have none."""
    given = load_rules(Path(settings.rules)) if settings.rules else None
    default_horizon = default_horizon or (given.horizon if given else None)
    recording = read_episodes(episodes, default_horizon, _named(settings))
    recording, labels = pool(replace(recording, horizon=horizon or recording.horizon), sources)
    if not labels:
        raise InputError(f"There are no labels in {', '.join(map(str, sources))}.")
    return recording.suited_to(given, to_fit=True) if given else recording, labels


def _named(settings: Learning) -> list[str]:
    """The features that a user has asked for, by the `features` setting or in rules of their own."""
    rules = load_rules(Path(settings.rules)) if settings.rules else None
    return [*settings.features, *(rules.needs + rules.ignored if rules else ())]


def to_label(source: Path, settings: Teach, task: Task | None) -> Recording:
    recording = read_episodes(source, task.declared_limit if task else None, _named(settings))
    if len(recording.episodes) < 2 and not settings.clip:
        raise InputError(f"{source} has only one episode. To compare clips of it, add --set clip=STEPS.")
    if settings.teacher not in ("human", "function") and not settings.truth and recording.true_rewards() is None:
        raise InputError(f"{source} has no reward column for a simulated teacher to judge by. Add --set truth=RULES.")
    if task:
        theirs, ours = set(recording.features.names), set(task.features.spelt(recording.features.names).names)
        if not (theirs <= ours or ours <= theirs):
            raise InputError(
                f"{source} has the features {', '.join(recording.features.names)}, but {task.id} has "
                f"{', '.join(task.features.names)}. Name the environment that made these episodes, or none."
            )
    return recording


def given_rules(settings: Settings) -> dict[str, Rules]:
    """The rules that the settings name, by setting."""
    rules = {}
    for name, value in values(settings).items():
        if value and name == "rules":
            rules[name] = constraints_at(Path(value)).rules if is_run(Path(value)) else load_rules(Path(value))
        elif value and declared(type(settings))[name].source == "rules":
            rules[name] = rules_at(Path(value))
    return rules


def check_needs(settings: Settings, rules: dict[str, Rules], features: Features, env: str | None) -> None:
    """Raise unless there is every feature that the settings and their `rules` name."""
    given = values(settings)
    for name, each in rules.items():
        missing = ", ".join(need for need in each.needs if need not in features.columns)
        if missing and each.env not in (None, env):
            raise InputError(f"{given[name]} was made for {each.env}, and needs {missing}, which this run lacks.")
        each.require(features.columns, to_fit=name == "rules")
    derived = [name for each in ("rules", "reward") if each in rules for name in rules[each].derived]
    known = [*features.columns, *derived]
    for name in (*given.get("features", ()), *given.get("gauges", ())):
        if name not in known:
            hint = suggest(name, known) or f" There are {', '.join(features.names)}."
            raise InputError(f"There is no feature {name!r}.{hint}")
