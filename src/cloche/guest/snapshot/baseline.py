"""Remembers how a fresh interpreter looks, so that a snapshot holds only what the user changed."""

import os

environment: dict[str, str] = {}


def record() -> None:
    environment.update(os.environ)
