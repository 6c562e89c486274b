"""What each ADK model class sends, and what its responses report."""
