"""Every setting, declared once. Flags, script arguments, checks and the reference page all come from here."""

from pbrl_tui.settings.coaching import Coach
from pbrl_tui.settings.code import in_program, located, source_of
from pbrl_tui.settings.declare import Setting, Settings, declared, named_code, resolve, values
from pbrl_tui.settings.learning import Learning
from pbrl_tui.settings.steps import Collect, Environment, Evaluate, Fit, Teach, Train, Training

STEPS: dict[str, type[Settings]] = {"teach": Teach, "coach": Coach, "train": Train, "fit": Fit, "collect": Collect}
"""The steps that make a run, by the name that scripts call them."""
