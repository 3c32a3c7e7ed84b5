"""Moving pictures in a terminal, over a link of any speed."""

from pbrl_tui.tui.video.cells import Caption, Pixels
from pbrl_tui.tui.video.link import Link
from pbrl_tui.tui.video.widget import Video

__all__ = ["Caption", "Link", "Pixels", "Video"]
