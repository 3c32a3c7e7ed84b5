"""A third-party pixel task that a simulated coach can judge. It needs `pip install minigrid`.

pbrl coach benchmarks/coaching_minigrid.py --teacher oracle
"""

import gymnasium
import numpy as np
from minigrid.envs import EmptyEnv
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper


class Judged(gymnasium.Wrapper):
    """Tells a simulated coach which actions lead to the goal, which lies in the bottom right corner."""

    def good_actions(self):
        grid = self.unwrapped
        way = np.array([grid.width - 2, grid.height - 2]) - grid.agent_pos
        if way @ grid.dir_vec > 0:
            return [grid.actions.forward]
        turns = {grid.actions.right: way @ grid.right_vec, grid.actions.left: -way @ grid.right_vec}
        return [turn for turn, gain in turns.items() if gain >= 0]

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | {"is_success": terminated}


def make_env(render_mode=None):
    """An 8x8 room with a random start, seen as the 56x56 picture of what lies ahead. There are seven actions."""
    env = EmptyEnv(size=8, agent_start_pos=None, max_steps=50, render_mode=render_mode)
    return Judged(ImgObsWrapper(RGBImgPartialObsWrapper(env)))
