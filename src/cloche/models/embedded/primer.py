"""The worked examples that the model reads in place of instructions. They are the same for every question."""

import re
from importlib.resources import files
from typing import Any

from cloche.models.port import Said

PRIMER_TOKENS = 2700
"""In SmolLM2's tokens, which are the shorter."""

_PARTS: list[Any] = re.split(r"^=== (\w+)\n", (files(__package__) / "primer.txt").read_text(), flags=re.M)
PRIMER = tuple(Said(role, text.strip()) for role, text in zip(_PARTS[1::2], _PARTS[2::2], strict=True))
