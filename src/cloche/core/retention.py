"""How long a record is kept. It is settled at its making and stored with it: no other process's setting counts."""

from dataclasses import dataclass
from enum import StrEnum

DAY_S = 86_400
DEFAULT_DAYS = 30


class Term(StrEnum):
    """Why a record is kept for as long as it is. Only the first two follow the operator's setting."""

    ORDINARY = "ordinary"
    LASTING = "lasting"
    """A container that a person named, or a conversation in the console."""
    CHOSEN = "chosen"
    """By the caller, with `expires_after`."""
    SESSION = "session"
    """The automatic container of a request that asked for nothing to be stored."""
    ATTACHED = "attached"
    """A container's own conversation, which goes with it."""


@dataclass(frozen=True)
class Keep:
    """A record is deleted `seconds` after its last use. With None, it stays until someone deletes it."""

    term: Term = Term.ORDINARY
    seconds: float | None = None

    def until(self, last_use: float) -> float | None:
        return None if self.seconds is None else last_use + self.seconds

    def raised_to(self, wanted: "Keep") -> "Keep":
        """For a record that something longer-lived has come to rely on. It is never kept for less time than before."""
        if self.term in (Term.CHOSEN, Term.LASTING, wanted.term) or wanted.term not in (Term.ORDINARY, Term.LASTING):
            return self
        if self.term is Term.ATTACHED:
            return wanted if wanted.term is Term.LASTING else self
        endless = self.seconds is None or wanted.seconds is None
        return Keep(wanted.term, None if endless else max(self.seconds or 0, wanted.seconds or 0))
