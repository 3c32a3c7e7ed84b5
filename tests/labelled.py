"""Small made-up episodes, labelled by a simulated teacher, for the learners' tests."""

import numpy as np

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps


def table(lengths, absorbing_steps=None, **columns):
    """Steps from whole columns. An episode that terminates has one row more than its length."""
    absorbing_steps = np.zeros(len(lengths), np.int64) if absorbing_steps is None else np.array(absorbing_steps)
    offsets = np.cumsum([0, *(np.array(lengths) + (absorbing_steps > 0))]).astype(np.int64)
    ended = np.zeros(offsets[-1])
    ended[offsets[1:][absorbing_steps > 0] - 1] = 1
    columns = {name: np.array(values, float) for name, values in columns.items()}
    return Steps({**columns, "ended": ended}, tuple(columns), offsets, absorbing_steps)


def wander(seed, episodes=60, length=30, horizon=None):
    """Each episode stays near a place of its own. With a `horizon`, they terminate at different times before it."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(3, horizon, episodes) if horizon else np.full(episodes, length)
    absorbing_steps = horizon - lengths if horizon else np.zeros(episodes, np.int64)
    episode = np.repeat(np.arange(episodes), lengths + (absorbing_steps > 0))
    x, y, noise = rng.uniform(-1, 1, (3, episodes))[:, episode] + rng.normal(0, 0.3, (3, len(episode)))
    return table(lengths, absorbing_steps, x=x, y=y, noise=noise)


def teach(steps, reward, count, seed=0, mistakes=0.0, clips=None):
    """Labels on random pairs, by the sum of the (rows,) `reward`."""
    rng = np.random.default_rng(seed)
    clips = clips or [Clip(episode) for episode in range(steps.episodes)]
    returns, labels = steps.totals(np.asarray(reward, float), clips).round(9), []
    for _ in range(count):
        left, right = rng.choice(len(clips), 2, replace=False)
        side = np.sign(returns[left] - returns[right]) * (-1 if rng.random() < mistakes else 1)
        labels.append(Label(clips[left], clips[right], float(1 + side) / 2))
    return labels


def match(fitted, steps, reward):
    """The correlation of the learnt reward with the true one."""
    return np.corrcoef(fitted.rules.rewards(steps.columns), reward)[0, 1]
