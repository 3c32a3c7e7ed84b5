"""Draws one episode of a MuJoCo simulation from its geometry, in flat colours that stay legible in a few cells."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageDraw import ImageDraw

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.robots import Simulation
from pbrl_tui.envs.robots.camera import GRAIN, Camera, View
from pbrl_tui.envs.robots.shapes import AXES, PLANE, RIM, Role, Shapes, outlines, with_tops
from pbrl_tui.envs.robots.skeleton import SLIDE, Skeleton

# All are among a terminal's 256 colours.
SKY, GROUND, MARK, SHADOW, TRAIL = "#121212", "#262626", "#626262", "#080808", "#00afaf"
SURFACES = (("#303030", "#444444"), ("#626262", "#808080"))
"""The side and the top of large scenery, then of small."""
LIMBS = ("#5fafff", "#ffd75f", "#ff87af", "#e4e4e4", "#af87ff")
FAR_LIMBS = ("#5fafff", "#af875f", "#af5f87", "#9e9e9e", "#875faf")
ARM, HAND, TIP, OBJECT, SMALL_OBJECT, GOAL = "#5f87af", "#87afd7", "#ffffff", "#d75f00", "#ffaf00", "#00d700"

_MIN_RADIUS = GRAIN * np.array([0.5, 0.5, 0.6, 0.6, 1.8])  # for each role
_SMALL = 0.15
"""An object within this share of the picture is drawn over the robot, and so never hidden."""
_LARGE = 0.6
"""Scenery beyond this share of the robot's size is a table or a wall, and is drawn darker."""
_ANGLES = {0: (180, 0), 1: (90, 0), 2: (90, 90), None: (90, 25)}
"""The camera's azimuth and elevation, by the normal of the plane in which the robot moves."""


class Scene:
    def __init__(self, simulation: Simulation, view: View, goals: Floats) -> None:
        model, self._data = simulation.model, simulation.data
        self._skeleton = skeleton = Skeleton(model)
        self._shapes = shapes = Shapes(model, skeleton, len(goals))
        role, depth = shapes.role, skeleton.depth[shapes.body]
        self._robot, aims = np.isin(role, (Role.ROBOT, Role.HAND)), np.isin(role, (Role.OBJECT, Role.GOAL))
        reaches, self._follows = skeleton.arm and aims.any(), skeleton.mobile and not aims.any()
        self._subject = aims | (role == Role.HAND if reaches else self._robot)
        self._limb = (depth - depth[self._robot].min(initial=model.nbody)) % len(LIMBS)
        floors = (model.geom_type == PLANE) & (self._data.geom_xmat[:, 8] > 0.99)
        self._floor = self._data.geom_xpos[floors, 2].max() if floors.any() else None

        # The scale comes from the model's reference pose, so that both clips of a pair share it.
        mujoco.mj_kinematics(model, rest := mujoco.MjData(model))
        body = shapes.bounds(shapes.placed(rest, goals), self._robot)
        self._size = size = max(np.ptp(body, axis=0).max(), 0.01)
        placed = shapes.placed(self._data, goals)
        stage, span, (azimuth, elevation) = shapes.bounds(placed, self._subject), 1.35 * size, _ANGLES[skeleton.normal]
        if reaches:  # from beside the arm, and a little behind it
            x, y, _ = stage.mean(axis=0) - self._data.xanchor[skeleton.joints[0]]
            azimuth, elevation, span = 90 * round(np.arctan2(y, x) / (np.pi / 2)) + 60, 45, 0.55 * size
        elif self._follows and self._floor is not None:
            stage = np.array([[0, 0, self._floor], [0, 0, self._floor + 1.1 * size]])
            if skeleton.normal is None:  # smaller, which leaves room for its trail and costs less to send
                span = 1.4 * np.linalg.norm(np.ptp(body, axis=0))
        elif not skeleton.mobile and len(skeleton.joints):  # all that the robot can reach
            joint = skeleton.joints[0]
            travel = np.outer(model.jnt_range[joint] * (model.jnt_type[joint] == SLIDE), rest.xaxis[joint])
            around = rest.xanchor[joint] + np.linalg.norm(body - rest.xanchor[joint], axis=1).max() * AXES
            stage = np.r_[stage, around + travel[0], around + travel[1]]
        elif aims.any() and (role == Role.SCENERY).any():  # a maze or an arena
            stage, elevation = shapes.bounds(placed, role >= 0), elevation and max(elevation, 60)
        self._camera = Camera(view, azimuth, elevation, stage, span)

    def draw(self, goals: Floats, trail: Sequence[Floats]) -> Frame:
        """The scene as it is now. `trail` is where the robot or its tip has lately been, oldest first."""
        camera, shapes, here = self._camera, self._shapes, trail[-1]
        placed = shapes.placed(self._data, goals)
        if self._follows:
            camera.follow(here)
        camera.keep(shapes.bounds(placed, self._subject))
        radii = np.maximum(shapes.radius * camera.scale, _MIN_RADIUS[shapes.role])
        pen = ImageDraw(image := Image.new("RGB", tuple(camera.size), SKY))

        def fill(vertices: Floats, radii: Floats, colours: Sequence[str]) -> None:
            for outline, colour in zip(outlines(camera.pixels(vertices), radii), colours, strict=True):
                pen.polygon(outline, colour)

        self._draw_ground(pen, here)
        scenery = np.flatnonzero((shapes.role == Role.SCENERY) & camera.sees(placed[:, 0], shapes.size))
        scenery = scenery[placed[scenery, :, 2].max(axis=1).argsort()]
        surfaces = [colour for size in shapes.size[scenery] for colour in SURFACES[int(size < _LARGE * self._size)]]
        fill(with_tops(placed[scenery]), radii[scenery].repeat(2), surfaces)
        goal = shapes.role == Role.GOAL
        if self._skeleton.arm:
            self._draw_heights(pen, np.r_[[here], placed[goal].mean(axis=1)], placed[scenery])
        elif self._follows and self._floor is not None and 0 < camera.elevation < 60:
            shadow = (*here[:2], self._floor) + 0.2 * self._size * RIM
            pen.polygon(camera.pixels(shadow).ravel().tolist(), SHADOW)
        pen.line(camera.pixels(np.array(trail)).ravel().tolist(), TRAIL, GRAIN)
        order, colours = self._arranged(placed.mean(axis=1) @ camera.forward)
        fill(placed[order], radii[order], colours[order].tolist())
        for outline in outlines(camera.pixels(placed[goal]), radii[goal]):  # a goal's rim shows through everything
            pen.line(outline + outline[:2], GOAL, GRAIN)
        return np.asarray(image)

    def _arranged(self, distance: Floats) -> tuple[NDArray[np.intp], NDArray[np.str_]]:
        """The order in which to paint all but the scenery, far to near within layers; and every shape's colour."""
        camera, shapes, skeleton, role = self._camera, self._shapes, self._skeleton, self._shapes.role
        small = (role == Role.OBJECT) & (shapes.size * camera.scale < _SMALL * camera.size.min())
        if skeleton.arm:
            tip, hand = skeleton.tip[shapes.body], role == Role.HAND
            robot = np.select([tip, hand], [TIP, HAND], ARM)
            layer = np.select([small, tip, role == Role.GOAL, hand, role == Role.OBJECT], [5, 4, 3, 2, 1])
        else:
            far = distance > distance @ self._robot / max(self._robot.sum(), 1) + 0.02 * self._size
            robot = np.where(far, np.take(FAR_LIMBS, self._limb), np.take(LIMBS, self._limb))
            layer = np.select([small, role == Role.GOAL], [1, -1])
        order = np.lexsort((-distance, layer))
        colours = np.select([small, role == Role.OBJECT, role == Role.GOAL], [SMALL_OBJECT, OBJECT, GOAL], robot)
        return order[role[order] != Role.SCENERY], colours

    def _draw_ground(self, pen: ImageDraw, near: Floats) -> None:
        """A plain floor. Where the camera travels it has marks, whose passing shows the speed."""
        camera, (width, height) = self._camera, self._camera.size
        gap = self._size * (1.2 if 0 < camera.elevation < 60 else 0.6)
        floor = near[2] - self._size / 2 if self._floor is None else self._floor
        horizon = 0 if camera.elevation else camera.pixels(np.array([0, 0, floor]))[1]
        if self._floor is not None and horizon < height:
            pen.rectangle((0, horizon, width, height), GROUND)
        reach = np.ceil(camera.size.max() / camera.scale / gap).clip(max=12)
        steps = np.arange(-reach, reach + 1)
        if self._follows and camera.elevation:
            grid = (np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) + np.round(near[:2] / gap)) * gap
            marks = np.c_[grid, np.full(len(grid), floor)]
            for x, y in camera.pixels(marks[camera.sees(marks, np.zeros(len(marks)))]).round().tolist():
                pen.rectangle((x, y, x + GRAIN - 1, y + GRAIN - 1), MARK)
        elif self._follows:
            right = camera.axes[:, 0]
            for x, _ in camera.pixels(np.outer(steps + np.round(near @ right / gap), right * gap)).tolist():
                pen.rectangle((x, horizon, x + gap * camera.scale / 3, horizon + height / 20), MARK)

    def _draw_heights(self, pen: ImageDraw, points: Floats, scenery: Floats) -> None:
        """A line from each point down to the table, without which one picture cannot tell higher from further."""
        low, high, margin = scenery.min(axis=1), scenery.max(axis=1), self._size / 5
        sizes = np.linalg.norm(high - low, axis=1)
        for point in points:
            around = ((low - margin <= point) & (point <= high + margin))[:, :2].all(axis=1)
            if (below := around & (high[:, 2] <= point[2])).any():
                table = high[(sizes * below).argmax(), 2]
                (x, top), (_, foot) = self._camera.pixels(np.array([point, [*point[:2], table]]))
                pen.line((x, top, x, foot), SHADOW, GRAIN // 2)
                pen.ellipse((x - GRAIN, foot - GRAIN / 2, x + GRAIN, foot + GRAIN / 2), SHADOW)
