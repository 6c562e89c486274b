"""Turns the model calls of a running process into Calls."""
