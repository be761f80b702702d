"""The containers that this process owns."""
