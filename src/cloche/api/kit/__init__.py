"""All that a dialect is built from."""
