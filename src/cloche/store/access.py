"""Who may see which rows. Every statement on what belongs to a user gets its condition here.

- A tenant, or its administrator, sees all of the tenant's rows.
- A user sees their own. What is in a container, a conversation or an answer goes with that.
- A user who is only reading also sees shared conversations, with their answers, receipts and container.

A statement that is given an actor in any other way fails: see `schema.Tenant`.
"""

from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Table, false, literal, select

from cloche.core.actors import Actor
from cloche.store.sql.database import unindexed
from cloche.store.sql.schema import answers, containers, conversations, documents, items, uses

Condition = ColumnElement[bool]


def stamp(tenant: str) -> dict[str, str]:
    """The columns that say whose a new row is."""
    return {"tenant": str(tenant), "user": Actor.of(tenant).on_behalf_of or ""}


def own(table: Table, tenant: str) -> Condition:
    """For what is found by a name that its user chose. Such names are apart for each user, and for the tenant."""
    whose = stamp(tenant)
    return (table.c.tenant == whose["tenant"]) & (table.c.user == whose["user"])


def visible(table: Table, tenant: str) -> Condition:
    """For what is found by its id."""
    actor, in_tenant = Actor.of(tenant), table.c.tenant == str(tenant)
    if not actor.is_confined:
        return in_tenant
    if table is items:
        return in_tenant & (_within(conversations, table.c.holder, actor) | _within(answers, table.c.holder, actor))
    if "user" not in table.c:
        return in_tenant & _within(containers, table.c.container_id, actor)
    is_theirs = table.c.user == actor.user
    return in_tenant & unindexed(is_theirs | _SHARED[table]() if actor.reading and table in _SHARED else is_theirs)


def listed(table: Table, tenant: str) -> Condition:
    """For a list of an actor's things, which leaves out what others have shared."""
    actor, in_tenant = Actor.of(tenant), table.c.tenant == str(tenant)
    return in_tenant & (table.c.user == actor.user) if actor.is_confined else in_tenant


def admits(connection: Connection, table: Table, row: Row[Any], tenant: str) -> bool:
    """`visible`, for a row of the tenant's that has been read already. An actor's own costs no query."""
    if Actor.of(tenant).may_change(row.user):
        return True
    return connection.scalar(select(table.c.seq).where(table.c.seq == row.seq, visible(table, tenant))) is not None


def _within(parent: Table, parent_id: ColumnElement[str], actor: Actor) -> Condition:
    return _exists(parent.c.id == parent_id, visible(parent, actor), of=(parent,))


def _shown_by_a_conversation(table: Table, *how: Condition, through: tuple[Table, ...] = ()) -> Condition:
    """Only its own user can share a thing, so a conversation that names someone else's does not show it."""
    c = conversations.c
    is_theirs = (c.tenant == table.c.tenant, c.user == table.c.user)
    return _exists(*how, _is_shared(), *is_theirs, of=(conversations, *through))


def _is_shared() -> Condition:
    """Not `== true`: a planner would then scan the index of shared conversations, and not look up the one row."""
    return conversations.c.shared != false()


def _exists(*conditions: Condition, of: tuple[Table, ...]) -> Condition:
    return select(literal(1)).where(*conditions).correlate_except(*of).exists()


_SHARED: dict[Table, Callable[[], Condition]] = {
    conversations: _is_shared,
    containers: lambda: _shown_by_a_conversation(containers, conversations.c.container_id == containers.c.id),
    answers: lambda: _shown_by_a_conversation(answers, conversations.c.id == answers.c.conversation_id),
    # The only documents that an answer uses are receipts.
    documents: lambda: _shown_by_a_conversation(
        documents,
        uses.c.used_id == documents.c.id,
        answers.c.id == uses.c.user_id,
        conversations.c.id == answers.c.conversation_id,
        through=(uses, answers),
    ),
}
