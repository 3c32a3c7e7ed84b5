"""Teaching by pairs of clips."""
