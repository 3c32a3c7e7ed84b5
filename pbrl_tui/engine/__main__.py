"""The engine as a process of its own. It inherits the run's lock from `launch`, and its output goes to the log."""

import sys

from pbrl_dsl import SourceError
from pbrl_tui.engine.runs import work
from pbrl_tui.errors import PbrlError
from pbrl_tui.store.run import Run

try:
    work(Run(sys.argv[1]))
except (PbrlError, SourceError) as error:
    sys.exit(f"error: {' '.join(str(error).splitlines())}")
