"""Small environments of the kinds that users bring."""

import os
import random
import sys

import gymnasium
import numpy as np
from gymnasium import spaces


class Slider(gymnasium.Env):
    """A point on a line, with no time limit and no renderer. It insists on actions from its own space."""

    observation_space = spaces.Box(-100, 100, (2,), np.float64)
    action_space = spaces.Box(10, 14, (1,), np.float32)

    def __init__(self, gain=1.0, edge=None):
        self.gain, self.edge = gain, edge

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.start(), 0
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype)), action
        self.x += self.gain * self.push(action) / 10
        self.t += 1
        fell = self.edge is not None and abs(self.x) > self.edge
        return self.observe(), -abs(self.x), fell, False, {"x": self.x, "Far Out": abs(self.x) > 1, "note": "text"}

    def start(self):
        return self.np_random.uniform(-1, 1)

    def push(self, action):
        return float(action[0]) - 12

    def observe(self):
        return np.array([self.x, self.t])


class Nested(Slider):
    observation_space = spaces.Dict(
        arm=spaces.Dict(jointPos=spaces.Box(-100, 100, (2,), np.float64)),
        mode=spaces.Discrete(3, start=-1),
        pair=spaces.Tuple((spaces.Discrete(2), spaces.Box(-100, 100, (), np.float64))),
        mission=spaces.Text(8),
    )
    action_space = spaces.MultiDiscrete([3, 2], start=[-1, 5])

    def push(self, action):
        return action[0] * (action[1] - 4)

    def observe(self):
        side = int(np.sign(self.x))
        return {"arm": {"jointPos": super().observe()}, "mode": side, "pair": (self.t % 2, self.x), "mission": "go"}


class Offset(Slider):
    observation_space = spaces.Discrete(5, start=10)
    action_space = spaces.Discrete(3, start=5)

    def push(self, action):
        return 5 * (action - 6)

    def observe(self):
        return 12 + int(np.clip(round(self.x), -2, 2))


class Switches(Slider):
    observation_space = spaces.Tuple((spaces.MultiBinary(2), spaces.MultiDiscrete([4, 4], start=[1, 1])))
    action_space = spaces.MultiBinary(3)

    def push(self, action):
        return int(action.sum()) - 1.5

    def observe(self):
        return np.array([self.x > 0, self.x > 1], np.int8), np.array([1 + self.t % 4, 2])


class Chatty(Slider):
    """Prints from Python and from below it, and reuses one array for every observation."""

    def __init__(self):
        super().__init__()
        self.buffer = np.zeros(2)
        print("chatter", file=sys.__stdout__, flush=True)

    def observe(self):
        os.write(1, b"chatter\n")
        self.buffer[:] = super().observe()
        return self.buffer


class Pixels(Slider):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def observe(self):
        picture = np.zeros((32, 32, 3), np.uint8)
        picture[:, : int(np.clip(16 + 8 * self.x, 0, 32))] = 255
        return picture

    def render(self):
        return self.observe()


class Unseeded(Pixels):
    """Ignores its seed, as a real robot would."""

    observation_space = Slider.observation_space
    observe = Slider.observe
    render = Pixels.observe

    def start(self):
        return random.SystemRandom().uniform(-1, 1)


class Diverging(Slider):
    def observe(self):
        return np.array([self.x, np.nan if self.t == 3 else self.t])


class OldStyle(Slider):
    """Written for Gym before 0.26."""

    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


def make_slider(gain=1.0):
    return gymnasium.wrappers.TimeLimit(Slider(gain), 7)


gymnasium.register("OwnSlider-v0", Slider, max_episode_steps=9)
