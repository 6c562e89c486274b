"""Counts a provider request offline: a reader per format, a renderer per model family."""
