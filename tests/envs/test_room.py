import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import pbrl_tui.envs  # noqa: F401
from pbrl_tui.envs.tasks.room import FORWARD, LEFT, RIGHT, RoomGoal, RoomPatrol
from pbrl_tui.envs.tasks.room_view import GOLD, PALETTE, TRIMS, first_person
from pbrl_tui.teachers.coach_aims import aim_for


def placed(room, x, y, degrees):
    room.reset(seed=0)
    room.x, room.y, room.heading = x, y, math.radians(degrees)
    return room


def columns_of(picture, colours):
    return np.flatnonzero((picture[:, :, None] == colours).all(axis=3).any(axis=(0, 2)))


@pytest.mark.parametrize("name", ["RoomGoal-v0", "RoomPatrol-v0"])
def test_rooms_keep_gymnasiums_contract(name):
    env = gymnasium.make(name, render_mode="rgb_array")
    assert env.spec.max_episode_steps == 200
    assert env.observation_space.shape == (84, 84, 3)
    check_env(env.unwrapped)


def test_the_block_is_drawn_where_geometry_puts_it():
    gold = PALETTE[GOLD : GOLD + 2]
    ahead = columns_of(first_person(-3.5, 0, 0), gold)
    assert ahead.mean() == 41.5
    assert len(ahead) == pytest.approx(84 * (0.5 / 3) / math.tan(math.radians(35)), abs=1)
    assert columns_of(first_person(-3.5, 0, 0.3), gold).min() > 42  # after a left turn it lies to the right
    assert not len(columns_of(first_person(-3.5, 0, math.pi), gold))


def test_each_wall_has_its_own_trim():
    for wall in range(4):
        heading = wall * math.pi / 2
        picture = first_person(2 * math.cos(heading), 2 * math.sin(heading), heading)
        assert len(columns_of(picture, PALETTE[None, TRIMS + wall])) == 84


def test_touching_the_block_pays_and_ends_the_episode():
    room = placed(RoomGoal(), -1.6, 0, 0)
    assert room.step(FORWARD)[1:3] == (-1, False)
    _, reward, terminated, _, info = room.step(FORWARD)
    assert (reward, terminated, info["is_success"]) == (199, True, True)


def test_going_straight_seldom_finds_the_block():
    room, found = RoomGoal(), 0
    for seed in range(60):
        room.reset(seed=seed)
        found += any(room.step(FORWARD)[2] for _ in range(25))
    assert 0 < found < 0.3 * 60


@pytest.mark.parametrize(("radius", "turn", "lapped"), [(4, RIGHT, True), (4, LEFT, False), (2, RIGHT, False)])
def test_a_lap_is_clockwise_and_wide(radius, turn, lapped):
    room = placed(RoomPatrol(), radius, 0, 0)
    for _ in range(60):
        room.heading = room.azimuth + (math.pi / 2 + 0.25 / radius) * (1 if turn == LEFT else -1)
        info = room.step(FORWARD)[4]
    assert info["is_success"] == lapped
    assert info["distance"] == pytest.approx(radius, abs=0.05)


@pytest.mark.parametrize("kind", [RoomGoal, RoomPatrol])
def test_whatever_the_simulated_coach_accepts_solves_the_task(kind):
    room, rng = kind(), np.random.default_rng(0)
    aim = aim_for(room)
    for seed in range(5):
        room.reset(seed=seed)
        action = None
        assert any(room.step(action := rng.choice(list(aim(action))))[4]["is_success"] for _ in range(200))
