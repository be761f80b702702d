"""A container's states, and when it leaves them. Pure rules, with the clock passed in.

A container is `stored` until code needs it. A process then takes ownership and wakes it: a fresh sandbox gets its files
and its last snapshot. Between cells it is `idle`, and a snapshot is made soon after each change. When its session ends
it is `frozen`, which keeps everything and uses no CPU. Dropping the sandbox makes it `stored` again, and gives up the
ownership: hibernation saves first, and a crash cannot. Only the holder of the container's lock changes its state.
"""

from dataclasses import dataclass
from typing import Literal

from cloche.core.containers import State

Change = Literal["wake", "run", "finish", "freeze", "drop"]
NEXT_STATE: dict[State, dict[Change, State]] = {
    State.STORED: {"wake": State.IDLE},
    State.IDLE: {"run": State.RUNNING, "freeze": State.FROZEN, "drop": State.STORED},
    State.RUNNING: {"finish": State.IDLE},
    State.FROZEN: {"wake": State.IDLE, "drop": State.STORED},
}

# A container that is never idle is still saved this often, or else a crash could cost any amount of work.
OVERDUE_S = 60
# ... but a save that cells must wait for takes at most about a tenth of their time.
_OVERDUE_PER_SAVE = 10
# While threads or processes are at work between cells, what they have done is saved this often.
BACKGROUND_SAVE_S = 5


@dataclass(frozen=True)
class Session:
    """One metered waking period. `active_at` is when its last cell ended."""

    started_at: float
    active_at: float


@dataclass(frozen=True)
class Rules:
    idle_timeout_s: float
    session_lifetime_s: float
    snapshot_delay_s: float

    def is_open(self, session: Session | None, now: float) -> bool:
        """Ask only between cells: a session's end never cuts one short."""
        return session is not None and now < min(
            session.active_at + self.idle_timeout_s, session.started_at + self.session_lifetime_s
        )

    def after_cell(self, session: Session | None, started_at: float, ended_at: float) -> tuple[Session, bool]:
        """The session that a cell belongs to, and whether the cell began it."""
        if session is not None and self.is_open(session, started_at):
            return Session(session.started_at, ended_at), False
        return Session(started_at, ended_at), True

    def snapshot_is_due(self, active_at: float, now: float) -> bool:
        """Such a snapshot gives way to a cell that arrives."""
        return now - active_at >= self.snapshot_delay_s


def background_save_is_due(saved_at: float, last_save_s: float, now: float) -> bool:
    return now - saved_at >= max(BACKGROUND_SAVE_S, _OVERDUE_PER_SAVE * last_save_s)


def snapshot_is_overdue(unsaved_since: float, last_save_s: float, now: float) -> bool:
    """Such a snapshot is taken between cells, and they wait for it."""
    return now - unsaved_since >= max(OVERDUE_S, _OVERDUE_PER_SAVE * last_save_s)
