"""The engine as a process of its own."""

import sys
from pathlib import Path

from pbrl_tui.engine.runs import serve

sys.exit(serve(Path(sys.argv[1])))
