"""Moving pictures in a terminal, over a link of any speed."""

from pbrl_tui.tui.terminal.video.cells import Caption, Pixels
from pbrl_tui.tui.terminal.video.widget import Video

__all__ = ["Caption", "Pixels", "Video"]
