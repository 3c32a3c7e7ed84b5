"""Which of a run's features are its environment's action."""

from pbrl_tui.store.run import Run


def action_names(run: Run) -> tuple[str, ...]:
    """Whatever they are called. Empty if the run has no environment, or its episodes came with other columns."""
    space = run.meta.actions
    names = tuple(name for name in run.features.acted if not name.startswith("info_"))
    return names if space and len(names) == len(space.low) else ()
