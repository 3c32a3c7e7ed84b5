"""One self-contained HTML page about a run, or about a script's results."""

from pbrl_tui.report.pages import write_report

__all__ = ["write_report"]
