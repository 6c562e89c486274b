"""Documents in, text out. No arithmetic."""
