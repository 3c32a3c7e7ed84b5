"""A tiny task, in every form of observation and action: step towards the lamp."""

import gymnasium
import numpy as np
from gymnasium import spaces

SIGHTS = {
    "vector": spaces.Box(-1, 1, (1,)),
    "clock": spaces.Box(0, np.inf, (1,)),
    "cell": spaces.Discrete(2, start=5),
    "colour": spaces.Box(0, 255, (20, 30, 3), np.uint8),
    "grey": spaces.Box(0, 1, (100, 90)),
    "stack": spaces.Box(0, 255, (4, 32, 32), np.uint8),
}


class Corridor(gymnasium.Env):
    def __init__(self, sight="vector", box=False, breaks_at=None):
        self.sight, self.breaks_at, self.taken = sight, breaks_at, 0
        self.observation_space = spaces.Dict(eye=SIGHTS[sight], words=spaces.Text(5))
        self.action_space = spaces.Box(-2, 2, (1,)) if box else spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps, self.taken = self.steps + 1, self.taken + 1
        if self.taken == self.breaks_at:
            raise OSError("the motor burnt out")
        reward = float(np.sign(action).item() == self.lamp)
        return self._observe(), reward, False, self.steps == 10, {"lamp": self.lamp, "note": "text"}

    def good_actions(self):
        return [self.lamp * getattr(self.action_space, "high", 1)]

    def _observe(self):
        self.lamp, space = int(self.np_random.choice([-1, 1])), SIGHTS[self.sight]
        if self.sight == "clock":
            return {"eye": np.array([self.taken]), "words": "hello"}
        if self.sight == "cell":
            return {"eye": 5 + (self.lamp > 0), "words": "hello"}
        return {"eye": space.high if self.lamp > 0 else space.low, "words": "hello"}
