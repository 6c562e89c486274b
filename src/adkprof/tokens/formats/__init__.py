"""A reader for each provider's request body."""
