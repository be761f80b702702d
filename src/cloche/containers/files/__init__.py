"""A container's files."""
