"""Episodes and labels as tables, in and out. docs/your-data.md describes the columns."""
