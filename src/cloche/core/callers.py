"""Who is calling, and with which key."""

from dataclasses import dataclass

TRUSTED_FOR_S = 1.0
"""How long a server may trust a good key without asking again, and so how long a revocation takes to reach it."""


@dataclass(frozen=True)
class Key:
    id: str
    tenant: str
    operator: bool = False
    created_at: float = 0


@dataclass(frozen=True)
class Caller:
    """`key_id` is None for CLOCHE_API_KEY, which is not in the store."""

    tenant: str
    operator: bool = False
    key_id: str | None = None
