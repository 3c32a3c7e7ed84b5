"""What part each body of a model plays: the robot, its hand, an object, or scenery."""

from typing import Any

import numpy as np

FREE, BALL, SLIDE, HINGE = range(4)  # mjtJoint
_LOCKED = 1e6
"""A joint with this much damping never moves."""
_ARM_JOINTS = 5


class Skeleton:
    """`depth`, `moving`, `robot`, `hand` and `tip` have an entry for each body."""

    def __init__(self, model: Any) -> None:
        parents, turning = model.body_parentid, model.jnt_bodyid[np.isin(model.jnt_type, (BALL, HINGE))]
        self.depth = np.zeros(model.nbody, int)
        """How many jointed bodies lie from the world to this one."""
        link = np.zeros(model.nbody, int)  # the nearest body, itself or above, that turns
        for body in range(1, model.nbody):  # parents come first
            self.depth[body] = self.depth[parents[body]] + (model.body_jntnum[body] > 0)
            link[body] = body if body in turning else link[parents[body]]
        self.moving = self.depth > 0

        # The robot is the trees that have motors, or else the tree with the most degrees of freedom.
        driven = model.jnt_bodyid[model.actuator_trnid[model.actuator_trntype == 0, 0]]
        largest = np.bincount(model.body_rootid[model.dof_bodyid], minlength=1).argmax()
        self.robot = self.moving & np.isin(model.body_rootid, model.body_rootid[driven] if len(driven) else largest)
        self.joints = np.flatnonzero(self.robot[model.jnt_bodyid] & (model.dof_damping[model.jnt_dofadr] < _LOCKED))
        kinds, axes = model.jnt_type[self.joints], np.abs(model.jnt_axis[self.joints])
        loose = (model.jnt_limited[self.joints] == 0) & (model.jnt_stiffness[self.joints] == 0)
        self.mobile = bool(((kinds == FREE) | ((kinds == SLIDE) & loose)).any())
        """Whether the robot can travel without limit."""
        self.arm = not self.mobile and bool((kinds == HINGE).sum() >= _ARM_JOINTS)
        ends = self.robot & ~np.isin(link, [0, *link[parents[turning]]])
        self.hand = ends & self.arm & (self.depth[link] > 0.6 * self.depth[link[ends]].max(initial=0))  # not a head
        """An arm's last link, with its fingers."""
        leaves = ~np.isin(model.body_weldid, model.body_weldid[parents[model.jnt_bodyid]])
        self.tip = leaves & (self.hand if self.arm else self.robot)
        """The parts beyond which there is no joint."""
        flat = np.where((kinds == HINGE)[:, None], axes > 0.99, (kinds == SLIDE)[:, None] & (axes < 0.01)).all(axis=0)
        self.normal = next((axis for axis in (1, 2, 0) if flat[axis]), None)
        """For a robot that moves in a plane, the axis at right angles to it."""
