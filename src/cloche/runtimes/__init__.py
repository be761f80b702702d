"""Building and describing the environments that code runs in."""
