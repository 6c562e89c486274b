"""Put on the PYTHONPATH of a command by itself, so nothing here imports adkprof at start-up."""
