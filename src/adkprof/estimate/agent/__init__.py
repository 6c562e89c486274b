"""The agent's own calls: planned from the eval set or replayed from history, then sized."""
