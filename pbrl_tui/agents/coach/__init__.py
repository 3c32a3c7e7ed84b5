"""Policies shaped by good and bad cues. Only the published learners and training an encoder load torch."""
