"""A Snapshot, eval files and history in; the calls that the evals would make out."""
