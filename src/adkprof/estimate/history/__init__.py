"""What earlier runs say about the next one."""
