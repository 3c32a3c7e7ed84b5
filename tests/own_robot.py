"""A robot as a user would write it, with no renderer: a two-link arm, a mesh to push, and a goal on a mocap body."""

import gymnasium
import mujoco
import numpy as np

XML = """
<mujoco>
  <asset><mesh name="wedge" vertex="0 0 0  .06 0 0  0 .06 0  0 0 .06"/></asset>
  <worldbody>
    <geom type="plane" size="2 2 .1"/>
    <body name="upper" pos="0 0 .3">
      <joint name="shoulder" axis="0 0 1" damping="1"/>
      <geom type="box" size=".15 .03 .03" pos=".15 0 0"/>
      <body name="fore" pos=".3 0 0">
        <joint name="elbow" axis="0 0 1" damping="1"/>
        <geom type="capsule" size=".02" fromto="0 0 0 .3 0 0"/>
        <site name="finger" pos=".3 0 0"/>
      </body>
    </body>
    <body name="wedge" pos=".4 0 0"><freejoint/><geom type="mesh" mesh="wedge"/></body>
    <body name="marker" mocap="true"><geom size=".002" contype="0" conaffinity="0"/></body>
  </worldbody>
  <actuator><motor joint="shoulder" ctrlrange="-1 1"/><motor joint="elbow" ctrlrange="-1 1"/></actuator>
</mujoco>
"""


class Arm(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (11,), np.float32)
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    max_steps = 20

    def __init__(self, goal=(0.2, 0, 0)):
        self.model = mujoco.MjModel.from_xml_string(XML)
        self.data, self.goal = mujoco.MjData(self.model), goal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.mocap_pos[0] = self.goal
        mujoco.mj_forward(self.model, self.data)
        return self._get_obs(), {}

    def step(self, action):
        self.data.ctrl[:] = action
        mujoco.mj_step(self.model, self.data, 20)
        return self._get_obs(), 0.0, False, False, {"success": True}

    def _get_obs(self):
        data = self.data
        seen = (data.qvel[:2], np.cos(data.qpos[1]), data.site("finger").xpos, data.qpos[2:4], data.mocap_pos[0, :2])
        return np.concatenate([*seen, data.qpos.sum()], axis=None, dtype=np.float32)
