"""What the commands report. These models are the JSON format, so fields are only ever added."""
