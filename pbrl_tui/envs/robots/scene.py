"""Draws one episode of a MuJoCo simulation from its geometry, in flat colours that stay legible in a few cells."""

from collections.abc import Sequence

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.robots import Simulation
from pbrl_tui.envs.robots.camera import Camera, View
from pbrl_tui.envs.robots.shapes import PLANE, Role, Shapes
from pbrl_tui.envs.robots.skeleton import SLIDE, Skeleton

# All are among a terminal's 256 colours.
SKY, GROUND, MARK, SHADOW, SIDE, TOP, TRAIL = (
    "#121212",
    "#262626",
    "#626262",
    "#080808",
    "#3a3a3a",
    "#4e4e4e",
    "#5f8787",
)
LIMBS = ("#5fafff", "#ffd75f", "#ff87af", "#e4e4e4", "#af87ff")
FAR_LIMBS = ("#5fafff", "#af875f", "#af5f87", "#9e9e9e", "#875faf")
ARM, HAND, OBJECT, HANDLE, GOAL = "#5f87af", "#ffffff", "#d75f00", "#ffaf00", "#00d700"

_MIN_RADIUS = np.array([1, 2, 2.5, 2.5, 8])
"""Pixels, for each role. A pane samples every fourth row, so nothing that moves can fall between two."""
_SMALL = 0.15
"""An object within this share of the picture's height is drawn over the robot, and so never hidden."""
_DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(16) * np.pi / 8])
_CUBE = np.r_[np.eye(3), -np.eye(3)]


class Scene:
    def __init__(self, simulation: Simulation, view: View, goals: Floats) -> None:
        model, self._data = simulation.model, simulation.data
        self._skeleton = skeleton = Skeleton(model)
        self._shapes = shapes = Shapes(model, skeleton, len(goals))
        role, depth = shapes.role, skeleton.depth[shapes.body]
        self._robot, self._aims = np.isin(role, (Role.ROBOT, Role.HAND)), np.isin(role, (Role.OBJECT, Role.GOAL))
        reaches = skeleton.arm and self._aims.any()
        self._subject = self._aims | (role == Role.HAND if reaches else self._robot)
        self._limb = (depth - depth[self._robot].min(initial=model.nbody)) % len(LIMBS)
        floors = (model.geom_type == PLANE) & (self._data.geom_xmat[:, 8] > 0.99)
        self._floor = self._data.geom_xpos[floors, 2].max() if floors.any() else None

        # The scale comes from the model's reference pose, so that all episodes share it.
        mujoco.mj_kinematics(model, rest := mujoco.MjData(model))
        body = self._bounds(shapes.placed(rest, goals), self._robot)
        self._size = size = max(np.ptp(body, axis=0).max(), 0.01)
        placed = shapes.placed(self._data, goals)
        stage, span = self._bounds(placed, self._subject), 1.25 * size
        azimuth, elevation = {0: (180, 0), 1: (90, 0), 2: (90, 90), None: (90, 25)}[skeleton.normal]
        self._follows = skeleton.mobile and not self._aims.any()
        if reaches:
            x, y, _ = stage.mean(axis=0) - self._data.xanchor[skeleton.joints[0]]
            azimuth, elevation, span = 90 * round(np.arctan2(y, x) / (np.pi / 2)) + 90, 45, 0.5 * size
        elif not skeleton.mobile and len(skeleton.joints):  # all that the robot can reach
            joint = skeleton.joints[0]
            travel = np.outer(model.jnt_range[joint] * (model.jnt_type[joint] == SLIDE), rest.xaxis[joint])
            around = rest.xanchor[joint] + np.linalg.norm(body - rest.xanchor[joint], axis=1).max() * _CUBE
            stage, span = np.r_[stage, around + travel[0], around + travel[1]], size
        elif self._follows and self._floor is not None:
            stage = np.r_[stage, [[*stage[0, :2], self._floor - 0.03 * size]]]
        elif self._aims.any() and (role == Role.SCENERY).any():  # a maze or an arena
            stage, elevation = self._bounds(placed, role >= 0), elevation and max(elevation, 60)
        self._camera = Camera(view, azimuth, elevation, stage, span)

    def draw(self, goals: Floats, trail: Sequence[Floats]) -> Frame:
        """The scene as it is now. `trail` is where the robot or its hand has lately been, oldest first."""
        camera, shapes, role = self._camera, self._shapes, self._shapes.role
        placed = shapes.placed(self._data, goals)
        if self._follows:
            camera.follow(trail[-1])
        camera.keep(self._bounds(placed, self._subject))
        image = Image.new("RGB", tuple(camera.size), SKY)
        pen = ImageDraw.Draw(image)

        def fill(vertices: Floats, radii: Floats, colours: Sequence[str]) -> None:
            for outline, colour in zip(_outlines(camera.pixels(vertices), radii), colours, strict=True):
                pen.polygon(outline, colour)

        radii = np.maximum(shapes.radius * camera.scale, _MIN_RADIUS[role])
        self._draw_ground(pen, trail[-1])
        heights = placed[..., 2]
        scenery = np.flatnonzero((role == Role.SCENERY) & self._in_sight(placed))
        scenery = scenery[heights[scenery].max(axis=1).argsort()]
        fill(*_with_tops(placed[scenery], radii[scenery]), [SIDE, TOP] * len(scenery))
        if self._floor is not None and self._skeleton.mobile and 0 < camera.elevation < 60:
            shadows = placed[self._robot] * (1, 1, 0) + (0, 0, self._floor)
            fill(shadows, radii[self._robot], [SHADOW] * len(shadows))
        pen.line(camera.pixels(np.array(trail)).ravel().tolist(), TRAIL, 4)

        distance = placed.mean(axis=1) @ camera.forward
        small = (role == Role.OBJECT) & (shapes.size * camera.scale < _SMALL * camera.size.min())
        if self._skeleton.arm:
            colours = np.where(role == Role.HAND, HAND, ARM)
        else:
            far = distance > trail[-1] @ camera.forward + 0.02 * self._size
            colours = np.where(far, np.take(FAR_LIMBS, self._limb), np.take(LIMBS, self._limb))
        colours = np.select([small, role == Role.OBJECT, role == Role.GOAL], [HANDLE, OBJECT, GOAL], colours)
        layer = np.select([small, role == Role.HAND, role == Role.GOAL], [3, 2, 1 if self._skeleton.arm else -1])
        layer = layer - 2 * ((role == Role.ROBOT) & self._skeleton.arm)
        order = np.lexsort((-distance, layer))
        order = order[role[order] != Role.SCENERY]
        fill(placed[order], radii[order], colours[order].tolist())
        for outline in _outlines(camera.pixels(placed[role == Role.GOAL]), radii[role == Role.GOAL]):
            pen.line(outline + outline[:2], GOAL, 4)
        return np.asarray(image)

    def _draw_ground(self, pen: ImageDraw.ImageDraw, near: Floats) -> None:
        """A plain floor. For a robot that travels it has marks, whose passing shows the speed."""
        camera, (width, height), gap = self._camera, self._camera.size, 0.6 * self._size
        floor = near[2] - self._size / 2 if self._floor is None else self._floor
        horizon = 0 if camera.elevation else camera.pixels(np.array([0, 0, floor]))[1]
        if self._floor is not None and horizon < height:
            pen.rectangle((0, horizon, width, height), GROUND)
        if not self._follows:
            return
        reach = np.ceil(camera.size.max() / camera.scale / gap).clip(max=12)
        steps = np.arange(-reach, reach + 1)
        if camera.elevation:
            grid = (np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2) + np.round(near[:2] / gap)) * gap
            marks = camera.pixels(np.c_[grid, np.full(len(grid), floor)])
            for x, y in marks[((marks > -8) & (marks < camera.size + 8)).all(axis=1)].tolist():
                pen.rectangle((x - 2, y - 2, x + 1, y + 1), MARK)
        else:
            right = camera.axes[:, 0]
            for x, _ in camera.pixels(np.outer(steps + np.round(near @ right / gap), right * gap)).tolist():
                pen.rectangle((x, horizon, x + gap * camera.scale / 3, horizon + height), MARK)

    def _bounds(self, placed: Floats, chosen: Floats) -> Floats:
        """Points that enclose the chosen shapes: the furthest vertices of each, each way along each axis."""
        if not chosen.any():
            return _CUBE
        vertices = placed[chosen]
        furthest = np.take_along_axis(vertices, (vertices @ _CUBE.T).argmax(axis=1)[..., None], axis=1)
        points: Floats = (furthest + self._shapes.radius[chosen, None, None] * _CUBE).reshape(-1, 3)
        return points

    def _in_sight(self, placed: Floats) -> Floats:
        camera = self._camera
        off_centre = np.abs(camera.pixels(placed[:, 0]) - camera.size / 2) - self._shapes.size[:, None] * camera.scale
        return (off_centre < camera.size / 2).all(axis=1)


def _outlines(vertices: Floats, radii: Floats) -> list[list[float]]:
    """Each convex shape's outline, from its support points: the furthest that it reaches in each of 16 directions."""
    furthest = np.take_along_axis(vertices, (_DIRECTIONS @ vertices.transpose(0, 2, 1)).argmax(axis=2)[..., None], 1)
    outlines: list[list[float]] = (furthest + radii[:, None, None] * _DIRECTIONS).reshape(-1, 32).tolist()
    return outlines


def _with_tops(vertices: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Each shape followed by its top, which a lighter colour turns into a solid."""
    heights = vertices[..., 2:]
    highest = np.take_along_axis(vertices, heights.argmax(axis=1)[..., None], axis=1)
    tops = np.where(heights >= highest[..., 2:] - 0.1 * np.ptp(heights, axis=1, keepdims=True), vertices, highest)
    return np.stack([vertices, tops], axis=1).reshape(-1, *vertices.shape[1:]), radii.repeat(2)
