"""Carries one run, and its caps, into every Python process of a command."""
