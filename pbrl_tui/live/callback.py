"""Rescores a Stable-Baselines3 replay buffer as the rules change, as PEBBLE does (Lee et al. 2021, section 4.3)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.her import HerReplayBuffer

from pbrl_tui.data.absorbing import absorbing_return
from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.load import Env
from pbrl_tui.errors import InputError
from pbrl_tui.live.wrapper import PaidStep
from pbrl_tui.settings import Teach
from pbrl_tui.store.run import Run

_CHUNK = 2**14  # positions of the buffer to rescore at once


def relabel_callback(env: Env | VecEnv) -> BaseCallback:
    """A callback for `learn` that keeps the replay buffer's rewards those of the latest rules.

    `env` is a `LiveReward`, or a wrapper or `VecEnv` around some. It does nothing for an on-policy algorithm.
    """
    try:
        folder = env.get_attr("run_folder")[0] if isinstance(env, VecEnv) else env.get_wrapper_attr("run_folder")
    except AttributeError:
        raise InputError("relabel_callback needs a LiveReward, or a wrapper or VecEnv that holds one.") from None
    return RelabelCallback(Run(folder))


@dataclass
class BufferFeatures:
    """The features of each transition in a replay buffer, at its position there.

    The buffer's own arrays would not do: its actions are scaled, it lacks `info`, and wrappers may have changed its
    observations. This is kept on the buffer, so that it is saved and loaded with it.
    """

    rows: Floats
    """(positions, copies, columns)."""
    terminated: NDArray[np.bool_]
    position: int = 0
    """The last that was filled."""


class RelabelCallback(BaseCallback):
    def __init__(self, run: Run) -> None:
        super().__init__()
        self._run, self._gamma = run, run.settings_as(Teach).gamma
        self._buffer: ReplayBuffer | None = None

    def _on_training_start(self) -> None:
        if isinstance(self.model, OffPolicyAlgorithm | OnPolicyAlgorithm) and self.model.gamma != self._gamma:
            raise InputError(
                f"The trainer's gamma is {self.model.gamma}, but LiveReward pays endings for {self._gamma}. "
                "Give both the same gamma."
            )
        self._buffer = buffer = self.model.replay_buffer if isinstance(self.model, OffPolicyAlgorithm) else None
        if buffer is None:
            return
        if isinstance(buffer, HerReplayBuffer):
            raise InputError("HerReplayBuffer takes rewards from the environment's compute_reward, not from the rules.")
        if not buffer.size():
            shape = buffer.rewards.shape
            features = BufferFeatures(np.zeros((*shape, len(self._run.features.columns))), np.zeros(shape, bool))
            vars(buffer)["pbrl_features"] = features
        kept: BufferFeatures | None = vars(buffer).get("pbrl_features")
        if not kept or (buffer.pos - kept.position) % buffer.buffer_size > 1:
            raise InputError(
                "The replay buffer holds transitions that relabel_callback did not see, and so cannot rescore. "
                "Pass the callback to every call of learn(), or empty the buffer with model.replay_buffer.reset()."
            )
        self._features, self._scored, self._latest = kept, 0, 0
        self._behind: list[int] = []

    def _on_step(self) -> bool:
        """Stable-Baselines3 calls this just before it stores the step."""
        if self._buffer is None:
            return True
        steps: list[PaidStep] = [info["rule_step"] for info in self.locals["infos"]]
        normaliser = self.model.get_vec_normalize_env()
        received = normaliser.get_original_reward() if normaliser else self.locals["rewards"]
        if not all(math.isclose(s.reward, r, rel_tol=1e-5, abs_tol=1e-8) for s, r in zip(steps, received, strict=True)):
            raise InputError(
                "A wrapper outside LiveReward changes its reward, which rescoring would undo. Move it inside."
            )
        at = self._features.position = self._buffer.pos
        self._features.rows[at] = [step.row for step in steps]
        self._features.terminated[at] = [step.terminated for step in steps]
        self._latest = max(self._latest, *(step.revision for step in steps))
        if any(step.revision < self._latest for step in steps):  # a subprocess has yet to read the new rules
            self._behind.append(at)
        return True

    def _on_rollout_end(self) -> None:
        """The steps are stored, and the gradient steps come next."""
        if self._buffer is None:
            return
        if self._latest != self._scored:
            self._behind, self._scored = list(range(self._buffer.size())), self._latest
        for start in range(0, len(self._behind), _CHUNK):
            at = self._behind[start : start + _CHUNK]
            self._buffer.rewards[at] = self._rewards(self._features.rows[at], self._features.terminated[at])
        self._behind = []

    def _on_training_end(self) -> None:
        self._on_rollout_end()  # another callback may have cut the last rollout short

    def _rewards(self, rows: Floats, terminated: NDArray[np.bool_]) -> Floats:
        version, features = self._run.versions.get(self._scored), self._run.features
        assert version
        flat = rows.reshape(terminated.size, -1)
        rewards = version.rules.evaluate(features.named(flat))[1].reshape(terminated.shape)
        if terminated.any():
            rewards[terminated] += absorbing_return(version.rules, features, rows[terminated], self._gamma)
        return rewards
