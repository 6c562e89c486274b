"""What changed between two sets of calls, by cause."""
