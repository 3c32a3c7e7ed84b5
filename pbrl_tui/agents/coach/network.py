"""A small fully connected network and its optimisers, in NumPy so that coaching starts without loading torch.

A state holds `layer0`, `layer1`, ... of shape (inputs + 1, outputs), the bias last. Its other keys are the optimiser's.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pbrl_tui.data.arrays import Array
from pbrl_tui.store.cues import State


def glorot(sizes: Sequence[int], gains: Sequence[float], rng: np.random.Generator) -> State:
    """Random layers between `sizes`, each scaled by its gain, with no bias."""
    state: State = {}
    for depth, (inputs, outputs) in enumerate(pairwise(sizes)):
        weights = gains[depth] * rng.uniform(-1, 1, (inputs + 1, outputs)) * np.sqrt(6 / (inputs + outputs))
        weights[-1] = 0
        state[f"layer{depth}"] = weights.astype(np.float32)
    return state


def forward(state: State, inputs: Array) -> list[Array]:
    """The inputs, each hidden layer's rectified activity, and last the score of each action."""
    activity = [inputs]
    while (name := f"layer{len(activity) - 1}") in state:
        if len(activity) > 1:
            activity[-1] = np.maximum(activity[-1], 0)
        activity.append(activity[-1] @ state[name][:-1] + state[name][-1])
    return activity


def backward(state: State, activity: list[Array], slope: Array) -> State:
    """The gradient of an objective, given its `slope` (rows, actions) in the scores that `forward` returned."""
    gradient: State = {}
    for depth in reversed(range(len(activity) - 1)):
        gradient[f"layer{depth}"] = np.vstack([activity[depth].T @ slope, slope.sum(axis=0)])
        if depth:
            slope = slope @ state[f"layer{depth}"][:-1].T * (activity[depth] > 0)
    return gradient


def log_softmax(scores: Array) -> Array:
    shifted: Array = scores - scores.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def rmsprop(state: State, gradient: State, rate: float) -> None:
    """Ascend, with the decay and ε that TensorFlow used by default."""
    for name, slope in gradient.items():
        square = state[f"square.{name}"] = 0.9 * state.get(f"square.{name}", 0) + 0.1 * slope**2
        state[name] = state[name] + rate * slope / np.sqrt(square + 1e-10)


def adam(state: State, gradient: State, rate: float) -> None:
    """Ascend, with Adam's usual constants."""
    state["updates"] = state.get("updates", np.zeros(1)) + 1
    updates = state["updates"].item()
    for name, slope in gradient.items():
        mean = state[f"mean.{name}"] = 0.9 * state.get(f"mean.{name}", 0) + 0.1 * slope
        square = state[f"square.{name}"] = 0.999 * state.get(f"square.{name}", 0) + 0.001 * slope**2
        state[name] = state[name] + rate * mean / (1 - 0.9**updates) / (np.sqrt(square / (1 - 0.999**updates)) + 1e-8)
