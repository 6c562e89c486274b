"""Files in, calls out: one module per format."""
