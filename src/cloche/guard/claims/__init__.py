"""Claim tracing: finds the figures and file references in an answer, and where each one came from."""
