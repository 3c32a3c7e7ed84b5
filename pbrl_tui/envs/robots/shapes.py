"""A model's visible geoms and sites, each as a convex shape: the hull of some vertices, widened by a radius."""

import itertools
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.robots.skeleton import Skeleton

PLANE, HFIELD, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX = range(7)  # mjtGeom; the rest are meshes
VERTICES = 32
_TILES = 16
_SHOWN_GROUPS = 3  # as in MuJoCo's own picture
_GOAL = re.compile("goal|target", re.IGNORECASE)

AXES = np.r_[np.eye(3), -np.eye(3)]
_DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(16) * np.pi / 8])
RIM = np.c_[_DIRECTIONS, np.zeros(len(_DIRECTIONS))]
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_RIMS = np.r_[RIM + AXES[2], RIM - AXES[2]]
_HEIGHTS, _TURNS = np.linspace(-1, 1, VERTICES), np.arange(VERTICES) * np.pi * (3 - 5**0.5)  # a Fibonacci sphere
_SPHERE = np.c_[np.sqrt(1 - _HEIGHTS**2)[:, None] * np.c_[np.cos(_TURNS), np.sin(_TURNS)], _HEIGHTS]


class Role(IntEnum):
    SCENERY, ROBOT, HAND, OBJECT, GOAL = range(5)


class _Shape(NamedTuple):
    frame: int
    """Which of the geoms, then the sites, then the given goals, carries it."""
    body: int
    role: Role
    vertices: Floats
    radius: float


class Shapes:
    """Each array has an entry for each shape. `goals` is how many the environment gives, in place of the model's."""

    def __init__(self, model: Any, skeleton: Skeleton, goals: int = 0) -> None:
        found = [shape for shape in _visible(model, skeleton) if not (goals and shape.role is Role.GOAL)]
        found += [_Shape(model.ngeom + model.nsite + i, 0, Role.GOAL, np.zeros((1, 3)), 0) for i in range(goals)]
        self._frame = np.array([shape.frame for shape in found], int)
        self.body = np.array([shape.body for shape in found], int)
        self.role = np.array([shape.role for shape in found], int)
        self.radius = np.array([shape.radius for shape in found], float)
        self._vertices = np.array([np.resize(shape.vertices, (VERTICES, 3)) for shape in found]).reshape(
            -1, VERTICES, 3
        )
        self.size = np.linalg.norm(np.ptp(self._vertices, axis=1), axis=1) + 2 * self.radius

    def placed(self, data: Any, goals: Floats) -> Floats:
        """The vertices in the world: (shapes, VERTICES, 3)."""
        places = np.concatenate([data.geom_xpos, data.site_xpos, goals])[self._frame]
        turns = np.concatenate([data.geom_xmat, data.site_xmat, np.zeros((len(goals), 9))])[self._frame]
        placed: Floats = self._vertices @ turns.reshape(-1, 3, 3).transpose(0, 2, 1) + places[:, None]
        return placed

    def bounds(self, placed: Floats, chosen: NDArray[np.bool_]) -> Floats:
        """The points at which the chosen shapes reach furthest along the world's axes."""
        return _support(placed[chosen], self.radius[chosen], AXES).reshape(-1, 3) if chosen.any() else AXES


def outlines(vertices: Floats, radii: Floats) -> list[list[float]]:
    """Each projected shape's outline, as x, y, x, y..."""
    found: list[list[float]] = _support(vertices, radii, _DIRECTIONS).reshape(-1, _DIRECTIONS.size).tolist()
    return found


def with_tops(vertices: Floats) -> Floats:
    """Each shape followed by its top, which a lighter colour turns into a solid."""
    heights, highest = vertices[..., 2:], _support(vertices, np.zeros(len(vertices)), AXES[2:3])
    tops = np.where(heights >= highest[..., 2:] - 0.1 * np.ptp(heights, axis=1, keepdims=True), vertices, highest)
    return np.stack([vertices, tops], axis=1).reshape(-1, VERTICES, 3)


def _support(vertices: Floats, radii: Floats, directions: Floats) -> Floats:
    """Each shape's support point in each unit direction d: argmax over its vertices v of v·d, plus radius · d."""
    furthest = (directions @ vertices.transpose(0, 2, 1)).argmax(axis=2)
    return np.take_along_axis(vertices, furthest[..., None], axis=1) + radii[:, None, None] * directions


def _visible(model: Any, skeleton: Skeleton) -> Iterator[_Shape]:
    welded = {*model.eq_obj1id[model.eq_type <= 1], *model.eq_obj2id[model.eq_type <= 1]}  # by a connect or a weld
    clothed = set()
    for frame in range(model.ngeom + model.nsite):
        is_site = frame >= model.ngeom
        part = model.site(frame - model.ngeom) if is_site else model.geom(frame)
        body, kind, material = part.bodyid[0], int(part.type[0]), part.matid[0]
        root, alpha = model.body_rootid[body], part.rgba[3] * (model.mat_rgba[material, 3] if material >= 0 else 1)
        mocap = model.body_mocapid[root] >= 0 and not skeleton.moving[body]
        if not alpha or part.group[0] >= _SHOWN_GROUPS or kind == PLANE or (mocap and root in welded):
            continue  # a mocap body that is welded to the robot only steers it
        if skeleton.robot[body]:
            role = Role.HAND if skeleton.hand[body] else Role.ROBOT
        elif mocap or _GOAL.search(part.name + model.body(body).name) or (is_site and body == 0):
            role = Role.GOAL
        else:
            role = Role.OBJECT if skeleton.moving[body] else Role.SCENERY
        if not is_site:
            clothed.add(model.body_weldid[body])
        elif role is not Role.GOAL and model.body_weldid[body] in clothed:
            continue  # it marks a point on a body that is drawn already
        for vertices, radius in _hulls(model, kind, part):
            yield _Shape(frame, body, role, vertices, radius)


def _hulls(model: Any, kind: int, part: Any) -> Iterator[tuple[Floats, float]]:
    size = part.size
    if kind in (SPHERE, CAPSULE):
        yield np.outer((-1, 1), (0, 0, size[1] * (kind == CAPSULE))), size[0]
    elif kind in (ELLIPSOID, CYLINDER, BOX):
        yield {ELLIPSOID: _SPHERE * size, CYLINDER: _RIMS * size[[0, 0, 1]], BOX: _CORNERS * size}[kind], 0
    elif kind == HFIELD:
        field = model.hfield(part.dataid[0])
        rows, columns = (np.linspace(0, side - 1, _TILES + 1).round().astype(int) for side in field.data.shape)
        across = np.linspace(-1, 1, _TILES + 1)
        grid = np.dstack([*np.meshgrid(across, across), field.data[np.ix_(rows, columns)]]) * field.size[:3]
        for row, column in itertools.product(range(_TILES), repeat=2):
            yield grid[row : row + 2, column : column + 2].reshape(4, 3), 0
    else:
        points = model.mesh_vert[model.mesh_vertadr[part.dataid[0]] :][: model.mesh_vertnum[part.dataid[0]]]
        yield points[(_SPHERE / (np.ptp(points, axis=0) + 1e-9) @ points.T).argmax(axis=1)], 0
