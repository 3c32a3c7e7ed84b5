"""Environments with the habits that simulators and robots have, one habit each."""

import ctypes
import fcntl
import os
import random
import sys
import time
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces


class Puck(gymnasium.Env):
    """Paid for staying near the middle of a rail. It truncates itself after 20 steps."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "observation_names": ["x"], "action_names": ["push"]}
    observation_space = spaces.Box(-3, 3, (1,), np.float64)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, render_mode=None, length=20):
        self.render_mode, self.length, self.taken = render_mode, length, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.start(seed), 0
        return self.observe(), {}

    def step(self, action):
        self.x = min(max(self.x + self.move(action), -3), 3)
        self.t, self.taken = self.t + 1, self.taken + 1
        return self.observe(), self.pay(), self.falls(), self.t >= self.length, self.report()

    def render(self):
        return picture(self.x)

    def start(self, seed):
        return self.np_random.uniform(-2, 2)

    def move(self, action):
        return 0.3 * float(action[0])

    def observe(self):
        return np.array([self.x])

    def pay(self):
        return -abs(self.x)

    def falls(self):
        return False

    def report(self):
        return {}


def picture(x):
    frame = np.full((16, 64, 3), 51, np.uint8)
    frame[:, int(30 + 10 * x) : int(34 + 10 * x)] = 204
    return frame


class Ledge(Puck):
    """Every step costs 1, and falling off costs 50 more."""

    def falls(self):
        return abs(self.x) > 1

    def start(self, seed):
        return self.np_random.uniform(-0.8, 0.8)

    def pay(self):
        return -1.0 - 50 * self.falls()


class Cliff(Ledge):
    """Random actions never last until its time limit: the puck is pushed harder and harder."""

    def move(self, action):
        return 0.3 * float(action[0]) + 0.25 * (self.t > 3)


class Bandit(Puck):
    def falls(self):
        return True


def limited():
    return gymnasium.wrappers.TimeLimit(Puck(length=10**6), 12)


_MODULE = {}


class OneWorld(Puck):
    """As with a physics engine's default client, all copies in a process move one puck."""

    x = property(lambda _: _MODULE["x"], lambda _, x: _MODULE.update(x=x))


class OnePerProcess(Puck):
    def __init__(self, render_mode=None):
        if _MODULE.setdefault("owner", self) is not self:
            raise RuntimeError("the simulator is already running")
        super().__init__(render_mode)


class ClosesEverything(Puck):
    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        _MODULE["open"] = True

    def move(self, action):
        assert _MODULE["open"]
        return super().move(action)

    def close(self):
        _MODULE["open"] = False


class GlobalNoise(Puck):
    def start(self, seed):
        random.seed(seed)
        return super().start(seed)

    def move(self, action):
        return super().move(action) + random.gauss(0, 0.1)


class Robot(Puck):
    """One physical puck, which every process reaches through a file, and which ignores its seed."""

    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        self.line = os.open("robot", os.O_RDWR | os.O_CREAT)

    x = property(
        lambda self: np.frombuffer(os.pread(self.line, 8, 0)).item(),
        lambda self, x: os.pwrite(self.line, np.float64(x).tobytes(), 0),
    )

    def start(self, seed):
        return random.SystemRandom().uniform(-2, 2)

    def move(self, action):
        return super().move(action) / 10


class Licensed(Puck):
    """Only one copy can exist on a machine. It notes every attempt to make a second."""

    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        self.licence = Path("licence").open("w")  # noqa: SIM115
        try:
            fcntl.flock(self.licence, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            Path("refused").touch()
            raise


class Breaks(Puck):
    def __init__(self, how, after=520):
        super().__init__()
        self.how, self.after = how, after

    def move(self, action):
        if self.taken >= self.after:
            Path("broke").touch()
            if self.how == "exit":
                sys.exit(0)
            if self.how == "quit":
                os._exit(0)
            if self.how == "crash":
                ctypes.string_at(0)
            if self.how == "hang":
                ctypes.PyDLL(None).sleep(3600)  # in C, and holding the interpreter's lock
            raise KeyError
        return super().move(action)


class Sluggish(Puck):
    def move(self, action):
        time.sleep(0.02)
        return super().move(action)


class Painter(Puck):
    canvas = np.zeros((16, 64, 3), np.uint8)

    def __init__(self, style, render_mode=None):
        super().__init__(render_mode)
        self.style = style

    def render(self):
        frame = self.canvas
        frame[:] = super().render()
        return {
            "reused": frame,
            "fractions": frame / 255,
            "floats": frame.astype(np.float32),
            "one channel": frame[..., :1],
            "grey": frame[..., 0],
            "channels first": frame.transpose(2, 0, 1),
            "alpha": np.dstack([frame, frame[..., 0]]),
            "blank": 0 * frame,
        }[self.style]


class Stray(Puck):
    observation_space = spaces.Discrete(4)

    def observe(self):
        return 7


class Boundless(Puck):
    action_space = spaces.Box(-3e38, 3e38, (1,), np.float32)


class Ledger(Puck):
    observation_space = spaces.Box(-np.inf, np.inf, (33, 32), np.float64)

    def observe(self):
        return np.full((33, 32), self.x)


class Crowd(Puck):
    observation_space = spaces.Dict(me=Puck.observation_space, crowd=spaces.Sequence(Puck.observation_space))


class NoInfo(Puck):
    observation_space = spaces.Box(-3, 3, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        return np.zeros(2)


class Verdict(Puck):
    """Its info is empty until the last step, and its reward is an array."""

    def report(self):
        return {"home": abs(self.x) < 1, "reward_ctrl": 1, "is_success": self.x > 0} if self.t == self.length else {}

    def pay(self):
        return np.array([super().pay()])


class Fenced(Puck):
    action_space = spaces.Discrete(3)

    def action_masks(self):
        return np.array([self.x > -1, True, self.x < 1])

    def move(self, action):
        assert self.action_masks()[action]
        return 0.5 * (action - 1)
