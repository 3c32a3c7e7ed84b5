"""A third-party pixel task that a simulated coach can judge. It needs `pip install minigrid`.

pbrl coach benchmarks/coaching_minigrid.py --teacher oracle
"""

import gymnasium
from minigrid.envs import EmptyEnv
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper


class Judged(gymnasium.Wrapper):
    """Tells a simulated coach to follow the walls clockwise, which leads through the goal's corner."""

    def good_actions(self):
        grid = self.unwrapped
        ahead = grid.grid.get(*grid.front_pos)
        return [grid.actions.right if ahead and ahead.type == "wall" else grid.actions.forward]

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info | {"is_success": terminated}


def make_env(render_mode=None):
    """An 8x8 room with a random start, seen as the 56x56 picture of what lies ahead. There are seven actions."""
    env = EmptyEnv(size=8, agent_start_pos=None, max_steps=50, render_mode=render_mode)
    return Judged(ImgObsWrapper(RGBImgPartialObsWrapper(env)))
