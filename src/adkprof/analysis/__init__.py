"""Calls in, documents out. All the arithmetic of a report happens here."""
