"""Runs experiments: the teach, coach, train and fit loops, scripts and sweeps."""
