"""Scripts, their sweeps and their results."""
