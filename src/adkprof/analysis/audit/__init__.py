"""Weighed tools and evidence of their use, turned into allowlists."""
