"""Who is calling."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caller:
    """`key_id` is None for CLOCHE_API_KEY, which is not in the store."""

    tenant: str
    operator: bool = False
    key_id: str | None = None
