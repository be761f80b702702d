"""Listening, and what surrounds every request."""
