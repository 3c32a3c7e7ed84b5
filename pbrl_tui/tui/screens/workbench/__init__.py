"""The workbench: see what a reward does and why, mend it, and go on."""

from pbrl_tui.tui.screens.workbench.screen import WorkbenchScreen

__all__ = ["WorkbenchScreen"]
