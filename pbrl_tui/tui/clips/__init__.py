"""Plays a run's recorded clips."""

from pbrl_tui.tui.clips.player import PLAYER_KEYS, ClipPlayer

__all__ = ["PLAYER_KEYS", "ClipPlayer"]
