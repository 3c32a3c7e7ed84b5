"""What a new run takes over from the run or the policy that it starts from."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pbrl_tui.agents.load import load_policy
from pbrl_tui.agents.policy import Policy
from pbrl_tui.agents.start import GivenPolicy
from pbrl_tui.engine.session import check_spaces
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Teach, values
from pbrl_tui.settings.code import is_code
from pbrl_tui.store.edits import LEARNERS
from pbrl_tui.store.export import constraints_at
from pbrl_tui.store.files import write_text
from pbrl_tui.store.meta import Extension
from pbrl_tui.store.run import Run, is_run


def given_policy(task: Task, name: str) -> Policy | GivenPolicy:
    """The agent of a run, or the user's own policy, once it is known to act in `task`."""
    if not is_code(name):
        check_spaces(task, Run(name))
        return load_policy(name)
    with closing(RemoteRecorder(task)) as recorder:
        recorder.call(_act_once, policy := GivenPolicy(name, task.actions))
    return policy


def inherit(run: Run, start: Path) -> None:
    """Copy another run's episodes, labels and constraints into a new teach run, whose budget is for further labels."""
    if not (is_run(start) and isinstance(settings := run.settings, Teach)):
        return
    earlier = Run(start)
    if _world(earlier) != _world(run):
        logging.getLogger(__name__).warning(
            "%s has another environment or features, so only its policy is used.", start
        )
        return
    episodes, labels = [earlier.episodes[i] for i in range(len(earlier.episodes))], earlier.labels.current()
    run.episodes.add(episodes, [0] * len(episodes))
    run.labels.add(labels)
    if earlier.kind in LEARNERS and len(earlier.versions) and not settings.rules:
        settings = replace(settings, rules="given-rules.pbrl")
        write_text(run.folder / "given-rules.pbrl", constraints_at(start).rules.text)
    run.meta.settings = values(replace(settings, labels=settings.labels + len(labels)))
    run.meta.extended = Extension(0, len(labels))


def _world(run: Run) -> object:
    """What two runs must share for their episodes to be alike."""
    environment = run.environment
    return run.features.columns, environment and (Path(environment.id).name, environment.args, environment.horizon)


def _act_once(recorder: EpisodeRecorder, policy: GivenPolicy) -> None:
    recorder.reset(0)
    policy.act([recorder.observation])
