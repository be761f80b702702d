"""What a check of the machine found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One line of `cloche doctor`. Without a `required` one, no code runs."""

    name: str
    ok: bool
    detail: str
    fix: str = ""
    required: bool = False
