"""What part each body of a model plays: the robot, its hand, an object, or scenery."""

from typing import Any

import numpy as np

FREE, BALL, SLIDE, HINGE = range(4)  # mjtJoint
_LOCKED = 1e6
"""A joint with this much damping never moves."""
_ARM_JOINTS = 5


class Skeleton:
    """`moving`, `robot`, `hand` and `depth` have an entry for each body."""

    def __init__(self, model: Any) -> None:
        bodies = np.arange(model.nbody)
        self.depth = np.zeros(model.nbody, int)
        """How many jointed bodies lie from the world to this one."""
        last_hinge = np.zeros(model.nbody, int)
        turning = np.isin(bodies, model.jnt_bodyid[np.isin(model.jnt_type, (BALL, HINGE))])
        for body, parent in enumerate(model.body_parentid[1:], 1):  # parents come first
            self.depth[body] = self.depth[parent] + (model.body_jntnum[body] > 0)
            last_hinge[body] = self.depth[body] if turning[body] else last_hinge[parent]

        # The robot is the trees that have motors, or else the tree with the most degrees of freedom.
        driven = model.jnt_bodyid[model.actuator_trnid[model.actuator_trntype == 0, 0]]
        largest = np.bincount(model.body_rootid[model.dof_bodyid], minlength=1).argmax()
        self.moving = self.depth > 0
        self.robot = self.moving & np.isin(model.body_rootid, model.body_rootid[driven] if len(driven) else largest)
        self.joints = np.flatnonzero(self.robot[model.jnt_bodyid] & (model.dof_damping[model.jnt_dofadr] < _LOCKED))
        kinds, axes = model.jnt_type[self.joints], np.abs(model.jnt_axis[self.joints])
        self.mobile = bool(((kinds == FREE) | ((kinds == SLIDE) & (model.jnt_limited[self.joints] == 0))).any())
        """Whether the robot can travel without limit."""
        self.arm = not self.mobile and (kinds == HINGE).sum() >= _ARM_JOINTS
        inner = np.isin(last_hinge, last_hinge[self.robot].max(initial=0), invert=True)
        self.hand = self.robot & ~inner & self.arm
        """An arm's last link, with its fingers."""
        flat = np.where((kinds == HINGE)[:, None], axes > 0.99, (kinds == SLIDE)[:, None] & (axes < 0.01)).all(axis=0)
        self.normal = next((axis for axis in (1, 2, 0) if flat[axis]), None)
        """For a robot that moves in a plane, the axis at right angles to it."""
