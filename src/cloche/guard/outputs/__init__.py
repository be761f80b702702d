"""Judges what a sandbox emits, and words it for a model."""
