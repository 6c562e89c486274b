"""The calls of judges and the simulated user, measured by rehearsing ADK's own code."""
