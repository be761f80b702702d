"""Fits third-party libraries to a sandbox with no screen, and loads them ahead."""
