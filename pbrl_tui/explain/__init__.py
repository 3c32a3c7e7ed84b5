"""Evidence, report cards and diffs, as data."""
