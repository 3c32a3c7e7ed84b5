"""Gymnasium tasks, their named features and their episodes. Importing this package registers our own tasks."""

import gymnasium

for _name, _module in {"FoodLava": "foodlava", "RoboCar": "robocar", "RoomGoal": "room", "RoomPatrol": "room"}.items():
    gymnasium.register(f"{_name}-v0", f"{__name__}.tasks.{_module}:{_name}", max_episode_steps=200)
