"""The coaching screen."""

from pbrl_tui.tui.screens.coach.screen import CoachScreen

__all__ = ["CoachScreen"]
