"""Chooses the picture that a recorder of a MuJoCo task draws."""

from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.robots.camera import View

__all__ = ["View", "look"]


def look(recorder: EpisodeRecorder, view: View) -> bool:
    """Draw this view from now on. False, with no effect, unless the task is MuJoCo's."""
    if drawn := recorder.env.has_wrapper_attr("scene_view"):
        recorder.env.set_wrapper_attr("scene_view", view)
    return drawn
