"""The run folder, and tables in and out."""
