"""A language server for .pbrl files."""
