"""A learner of the user's own, under the protocol that the built-in ones follow."""

import inspect
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from pbrl_tui.errors import InputError, RunError
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.protocol import Learnt, Record
from pbrl_tui.reward.smooth.learner import distilled
from pbrl_tui.settings import Learning


@dataclass
class Custom:
    """`given` is a class or an instance. Its `learn` gives a `Learnt`, or just each row's reward in `dataset.steps`.

    Without `given` it cannot learn, so a run's settings alone never cause any code to be imported.
    """

    name: str
    given: object = None
    loss: str = "The error of the rules against the learner's reward"
    queries: str = "random"
    batched: bool = False

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Record) -> Learnt:
        if self.given is None:
            raise InputError(f"The learner {self.name} has not been loaded.")
        try:
            # Each fit has a learner of its own, or one fold's held-out labels would have been seen in another.
            learner = self.given() if inspect.isclass(self.given) else deepcopy(self.given)
            found = learner.learn(dataset, settings, previous)  # type: ignore[attr-defined]
        except Exception as error:
            raise RunError(f"The learner {self.name} raised {type(error).__name__}: {error}") from error
        if isinstance(found, Learnt):
            return found
        try:
            rewards = np.asarray(found, np.float64).reshape(len(dataset.steps))
        except (TypeError, ValueError, RuntimeError) as error:
            wanted = f"one number for each of the {len(dataset.steps):,} steps"
            raise RunError(f"The learner {self.name} must return {wanted}: {error}.") from error
        if not np.isfinite(rewards).all():
            raise RunError(f"The learner {self.name} gave a reward that is not finite.")
        return distilled(dataset, rewards[dataset.rows], settings)
