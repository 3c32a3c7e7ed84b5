"""What a trainer is paid for the absorbing state in which a terminated episode stays."""

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.features import Features


def absorbing_return(rules: Rules, features: Features, last_rows: Floats, gamma: float, steps_left: int = 0) -> Floats:
    """(n,) what to add to the reward of each of these (n, columns) terminating steps.

    With r the absorbing state's reward, that is γr + γ²r + ... = γr / (1 - γ) (Kostrikov et al. 2019, section 4.2).
    With γ = 1 it is r for each of the `steps_left` to the horizon.
    """
    columns = features.named(features.absorbing(last_rows)) | {"ended": np.ones(len(last_rows))}
    return (gamma / (1 - gamma) if gamma < 1 else steps_left) * rules.evaluate(columns)[1]
