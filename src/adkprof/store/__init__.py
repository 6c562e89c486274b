"""The run store: one SQLite file per project."""
