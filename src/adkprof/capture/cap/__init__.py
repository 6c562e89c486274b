"""The spending cap: reserves before each call and settles after it."""
