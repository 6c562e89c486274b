"""Turns usage into dollars."""
