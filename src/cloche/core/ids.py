"""Identifiers: a prefix that names the kind, and 128 random bits."""

import os


def new_id(prefix: str) -> str:
    """`prefix` includes its separator: `new_id("cntr_")`, `new_id("file-")`."""
    return prefix + os.urandom(16).hex()
