"""Names a MuJoCo environment's features after the joints, bodies and sensors of its model.

An observation does not say where its values came from. So the simulation's arrays are filled with distinct numbers
for a moment, and the environment's `_get_obs()` shows which of them it copies. No step is taken.
"""

import re
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.robots import Simulation
from pbrl_tui.envs.robots.skeleton import BALL, FREE, HINGE, SLIDE, Skeleton
from pbrl_tui.envs.spaces import Observations

_POINT, _VELOCITY, _SPIN, _QUATERNION = "x y z", "vx vy vz", "wx wy wz", "qw qx qy qz"
_SENSORS = {
    "ACCELEROMETER": "ax ay az",
    "VELOCIMETER": _VELOCITY,
    "GYRO": _SPIN,
    "FORCE": "fx fy fz",
    "TORQUE": "tx ty tz",
    "TOUCH": "touch",
}
_MAX_POINTS = 100
"""How many bodies and sites are tried in pairs, for a value that is the offset of one from another."""
_SQUASHED = (np.arcsinh, np.log1p, np.tanh)  # as forces often are


def observation_names(simulation: Simulation) -> list[str]:
    """A name for each value that the simulation's own environment observes; empty where none is found."""
    env, data, labels = simulation.env, simulation.data, _labels(simulation.model)
    saved = {array: getattr(data, array).copy() for array in labels}
    rng, observed, candidates = np.random.default_rng(0), [], []
    try:
        for _ in range(2):  # twice, so that no match is by chance
            for array, values in saved.items():
                getattr(data, array)[:] = rng.uniform(0.1, 0.9, values.shape)
            observed.append(Observations.of(env.observation_space).read(env.get_wrapper_attr("_get_obs")()))
            names, numbers = zip(*_candidates(data, labels), strict=True)
            candidates.append(np.concatenate(numbers))
    except Exception:  # it has no such method, or one that needs more than the simulation's state
        return []
    finally:
        for array, values in saved.items():
            getattr(data, array)[:] = values
    every, table = [name for each in names for name in each], np.array(candidates)
    matches = (np.flatnonzero((np.abs(table - pair[:, None]) < 1e-6).all(axis=0)) for pair in np.array(observed).T)
    return [every[places[0]] if len(places) else "" for places in matches]


def action_names(model: Any) -> list[str]:
    """Each actuator's name, or else that of its joint."""
    joints = [
        model.joint(place).name if kind == 0 else ""
        for kind, (place, _) in zip(model.actuator_trntype, model.actuator_trnid, strict=True)
    ]
    return [
        name and _short(name) + "_motor" * ("motor" not in _short(name))
        for name in (model.actuator(i).name or joints[i] for i in range(model.nu))
    ]


def _candidates(data: Any, labels: dict[str, list[str]]) -> Iterator[tuple[list[str], Floats]]:
    for array, names in labels.items():
        yield names, getattr(data, array).flatten()
    for prefix, function in (("sin", np.sin), ("cos", np.cos)):
        yield [f"{prefix}_{name}" for name in labels["qpos"]], function(data.qpos)
    points = np.r_[data.xpos, data.site_xpos][:_MAX_POINTS]
    stems = [name.removesuffix("_x") for name in (labels["xpos"] + labels["site_xpos"])[::3][:_MAX_POINTS]]
    yield _each([f"{a}_from_{b}" for a in stems for b in stems], "dx dy dz"), (points[:, None] - points).ravel()
    for squash in _SQUASHED:
        yield labels["sensordata"], squash(data.sensordata)


def _labels(model: Any) -> dict[str, list[str]]:
    """A name for each entry of the arrays of `MjData` that observations are made from."""
    bodies, sites, geoms, motors = (
        [_short(part(i).name) or f"{word}{i}" for i in range(count)]
        for word, part, count in (
            ("body", model.body, model.nbody),
            ("site", model.site, model.nsite),
            ("geom", model.geom, model.ngeom),
            ("motor", model.actuator, model.nu),
        )
    )
    joints = [_joint(model, joint, bodies[model.jnt_bodyid[joint]]) for joint in range(model.njnt)]
    rates = [name for _, names in joints for name in names]
    planar = Skeleton(model).normal == 1
    rotation = "cos xy sin yx yy yz zx zy upright" if planar else "xx xy xz yx yy yz zx zy upright"
    return {
        "qpos": [name for names, _ in joints for name in names],
        "qvel": rates,
        "act": [
            f"{motor}_activation"
            for motor, count in zip(motors, model.actuator_actnum, strict=True)
            for _ in range(count)
        ],
        "sensordata": [name for sensor in range(model.nsensor) for name in _sensor(model, sensor, bodies)],
        "xpos": _each(bodies, _POINT),
        "site_xpos": _each(sites, _POINT),
        "geom_xpos": _each(geoms, _POINT),
        "mocap_pos": _each([bodies[body] for body in np.flatnonzero(model.body_mocapid >= 0)], _POINT),
        "subtree_com": _each([f"{body}_com" for body in bodies], _POINT),
        "xquat": _each(bodies, _QUATERNION),
        "xmat": _each(bodies, rotation),
        "cvel": _each([f"{body}_com" for body in bodies], f"{_SPIN} {_VELOCITY}"),
        "cinert": _each(bodies, "ixx iyy izz ixy ixz iyz mx my mz mass"),
        "cfrc_ext": _each([f"{body}_contact" for body in bodies], "tx ty tz fx fy fz"),
        "qfrc_actuator": [f"{rate.removesuffix('_dot')}_force" for rate in rates],
        "qfrc_constraint": [f"{rate.removesuffix('_dot')}_constraint" for rate in rates],
    }


def _joint(model: Any, joint: int, body: str) -> tuple[list[str], list[str]]:
    """Names for a joint's positions and its velocities. Those that move a whole tree are named after its body."""
    kind, axis = model.jnt_type[joint], model.jnt_axis[joint]
    name = _short(model.joint(joint).name) or f"joint{joint}"
    if kind == FREE:
        return _each([body], f"{_POINT} {_QUATERNION}"), _each([body], f"{_VELOCITY} {_SPIN}")
    if kind == BALL:
        return _each([name], _QUATERNION), _each([name], _SPIN)
    owner = model.jnt_bodyid[joint]
    slides = SLIDE in model.jnt_type[model.jnt_bodyid == owner]
    if model.body_parentid[owner] == 0 and slides and axis.max() == 1 and abs(model.body_quat[owner, 0]) == 1:
        along, around = "xyz"[axis.argmax()], ("roll", "pitch", "yaw")[axis.argmax()]
        position, rate = (around, f"{around}_dot") if kind == HINGE else (along, f"v{along}")
        return [f"{body}_{position}"], [f"{body}_{rate}"]
    is_like_a_point = kind == HINGE and re.search("_[xyz]$", name)
    return [f"{name}_angle" if is_like_a_point else name], [f"{name}_dot"]


def _sensor(model: Any, index: int, bodies: list[str]) -> list[str]:
    sensor = model.sensor(index)
    kind, size = mujoco.mjtSensor(sensor.type[0]).name.removeprefix("mjSENS_"), sensor.dim[0]
    if kind in _SENSORS:
        return _each([bodies[model.site_bodyid[sensor.objid[0]]]], _SENSORS[kind])
    name = _short(sensor.name) or f"sensor{index}"
    parts = _POINT if kind in ("FRAMEPOS", "SUBTREECOM") else _VELOCITY if kind.endswith("LINVEL") else ""
    return [name] if size == 1 else _each([name], parts or " ".join(map(str, range(size))))


def _each(names: list[str], parts: str) -> list[str]:
    return [f"{name}_{part}" for name in names for part in parts.split()]


def _short(name: str) -> str:
    """Without its robot's prefix, or a word that says what kind of element it is."""
    return re.sub(r"^.*[:/]|_(joint|link|geom|site|motor)$", "", name)
