"""Until its importers have moved to `reward.text`."""

from pbrl_tui.reward.text import change_in as change_in
from pbrl_tui.reward.text import legend as legend

LEARNT = ""
