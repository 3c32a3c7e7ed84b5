"""The coaching screen."""

from pbrl_tui.tui.coach.screen import CoachScreen

__all__ = ["CoachScreen"]
