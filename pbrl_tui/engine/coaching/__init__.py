"""Teaching by live cues."""
