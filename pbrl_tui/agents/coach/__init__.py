"""Policies shaped by good and bad cues. Only training an encoder needs torch; the rest is NumPy."""
