"""Judges files by their content."""
