"""The worked examples that the model reads in place of instructions.

The primer opens every prompt, so it is read only once. The model follows the latest example most, so one that is like
the question comes after it.
"""

import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from cloche.models.port import Said

MAX_TOKENS = 2100
"""The primer and the longest recipe."""
_MAX_QUESTION_CHARS = 2000
_ASKS_FOR_CHART = re.compile(r"\b(?:chart|plot|graph|histogram|diagram|visuali[sz])", re.I)


def _read_primer() -> tuple[Said, ...]:
    parts: list[Any] = re.split(r"^=== (\w+)\n", (files(__package__) / "primer.txt").read_text(), flags=re.M)
    return tuple(Said(role, text.strip()) for role, text in zip(parts[1::2], parts[2::2], strict=True))


PRIMER = _read_primer()
RECIPES = tomllib.loads((files(__package__) / "recipes.toml").read_text())
_CHART = next(PRIMER[index - 1 : index + 1] for index, said in enumerate(PRIMER) if "savefig" in said.text)
_OPENING = "\n".join(PRIMER[-1].text.split("\n")[:2])


@dataclass(frozen=True)
class Example:
    """`start` is how the model's own code is to begin."""

    entries: tuple[Said, ...] = ()
    start: str = ""


def example_for(question: str, *, has_table: bool) -> Example:
    if _ASKS_FOR_CHART.search(question):
        return Example(_CHART)
    for recipe in RECIPES.values() if has_table else ():
        if re.search(rf"\b(?:{recipe['cue']})", question[:_MAX_QUESTION_CHARS], re.I | re.S):
            entries = Said("user", recipe["question"]), Said("assistant", f"{_OPENING}\n{recipe['code']}\n```")
            return Example(entries, recipe.get("start", ""))
    return Example()
