"""Every table. The SQL is what SQLite and PostgreSQL share, and every row of data belongs to a tenant.

Most also belong to a user, which `store/access.py` sees to.
A change here needs the same change in `migrations/`; a test compares the two.
"""

import re
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
)

from cloche.core.actors import Actor

# A migration can drop a constraint only by its name, which is thus the same in both databases.
metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
        "fk": "%(table_name)s_%(referred_table_name)s_fk",
    }
)
_ESCAPED = "\x01"
# Rows are looked up by the stored form, so this must never change. `str.isprintable` would, with each Python.
_NEEDS_ESCAPING = re.compile("[\x00\x01\ud800-\udfff]")


class Words(TypeDecorator[str]):
    """Text that a caller chose. Databases refuse NUL and lone surrogates, so such text is stored escaped."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return _ESCAPED + value.encode("unicode_escape").decode() if value and _NEEDS_ESCAPING.search(value) else value

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value[1:].encode().decode("unicode_escape") if value and value[0] == _ESCAPED else value


class Tenant(Words):
    """The tenant of a row that belongs to a user. It refuses an `Actor`, so no statement can leave the user out."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if isinstance(value, Actor):
            raise TypeError("This statement would ignore the user. Build it with cloche.store.access.")
        return super().process_bind_param(value, dialect)


def _sequence() -> Column[int]:
    """Orders rows by creation. SQLite counts by itself only in a column that is spelt INTEGER."""
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _belonging() -> tuple[Column[str], ...]:
    """The user is empty for what is the tenant's own."""
    return _required("tenant", Tenant), _required("user", Words, server_default="")


def _container(**options: Any) -> Column[str]:
    return Column("container_id", Words, ForeignKey("containers.id", ondelete="CASCADE"), **options)


def _keeping() -> tuple[Column[Any], ...]:
    """A `Keep`."""
    return _required("term", Text, server_default="ordinary"), Column("keep_s", Double)


def _automatic() -> Column[bool]:
    """cloche made it for a request, so it is deleted with the last record that uses it."""
    return _required("automatic", Boolean, server_default=false())


keys = Table(
    "keys",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    _required("digest", Text, unique=True),
    _required("operator", Boolean),
    _required("created_at", Double),
    _required("admin", Boolean, server_default=false()),
    _required("name", Words, server_default=""),
    Column("last_used_at", Double),
)

# One row for each live process, where the database is PostgreSQL.
leases = Table(
    "leases",
    metadata,
    Column("owner", Text, primary_key=True),
    _required("expires_at", Double),
    _required("door", LargeBinary),  # how to call the node: a `Contact`
    _required("report", LargeBinary),
)

locks = Table(
    "turns",
    metadata,
    Column("name", Words, primary_key=True),
    _required("owner", Text),
    _required("ticket", Text),
)

containers = Table(
    "containers",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    _required("name", Words),
    Column("alias", Words),
    _required("runtime", Words),
    _required("runtime_id", Text),
    _required("memory_limit_bytes", BigInteger),
    _required("metadata", LargeBinary),
    _required("created_at", Double),
    _required("last_active_at", Double),
    *_keeping(),
    # A fixed end, whatever its use.
    Column("ends_at", Double),
    # When to look whether it has expired. It may be early, so that an execution need not move an index entry.
    Column("due_at", Double),
    Column("network", LargeBinary),
    Column("skills", LargeBinary),
    _automatic(),
    Column("owner", Text),
    _required("fence", BigInteger),
    Column("handover", Text),
    _required("frozen", Boolean),
    _required("executions", BigInteger),
    _required("history_bytes", BigInteger),
    Column("session_started_at", Double),
    Column("session_active_at", Double),
    Index("containers_by_alias", "tenant", "user", "alias", unique=True),
    Index("containers_by_tenant", "tenant", "seq"),
    Index("containers_by_owner", "owner", "handover"),
    Index("containers_by_expiry", "due_at"),
    Index("containers_by_user", "tenant", "user", "seq"),
)

ledgers = Table(
    "ledgers",
    metadata,
    _container(primary_key=True),
    _required("tenant", Tenant),
    _required("body", LargeBinary),
    Column("snapshot", LargeBinary),
)

executions = Table(
    "executions",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    _required("tenant", Tenant),
    _container(nullable=False),
    _required("number", BigInteger),
    _required("trace", LargeBinary),
    _required("body", LargeBinary),
    Index("executions_by_container", "container_id", "number", unique=True),
)

entries = Table(
    "entries",
    metadata,
    _container(primary_key=True),
    # A digest of the path, which may be longer than PostgreSQL can index.
    Column("key", Text, primary_key=True),
    _required("tenant", Tenant),
    _required("path", LargeBinary),
    _required("kind", Text),
    _required("mode", Integer),
    _required("size", BigInteger),
    _required("mtime_ns", BigInteger),
    _required("target", LargeBinary),
    Column("sha256", Text),
    Column("file_id", Text),
)

files = Table(
    "files",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    _required("tenant", Tenant),
    _container(nullable=False),
    _required("path", Words),
    _required("bytes", BigInteger),
    _required("media_type", Text),
    Column("sha256", Text),
    _required("verdict", Text),
    _required("source", Text),
    _required("created_at", Double),
    _required("current", Boolean),
    Index("files_by_container", "container_id", "current", "seq"),
)

uploads = Table(
    "uploads",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    _required("name", Words),
    _required("bytes", BigInteger),
    _required("media_type", Text),
    _required("sha256", Text),
    _required("purpose", Words),
    _required("created_at", Double),
    Column("expires_at", Double),
    _automatic(),
    Index("uploads_by_tenant", "tenant", "seq"),
    Index("uploads_by_expiry", "expires_at"),
    Index("uploads_by_user", "tenant", "user", "seq"),
)

blobs = Table(
    "blobs",
    metadata,
    Column("tenant", Words, primary_key=True),
    Column("sha256", Text, primary_key=True),
    _required("bytes", BigInteger),
    # Set when a hold goes, so that collection looks at these rows alone.
    _required("doubted", Boolean),
    # Ends its name on the storage, where a removal could arrive late. See `blobs.py`.
    _required("edition", Text, server_default=""),
    Index("blobs_by_doubt", "doubted"),
)

# Names on the storage that no blob has any more, until their removal is confirmed.
discards = Table(
    "discards",
    metadata,
    Column("tenant", Words, primary_key=True),
    Column("name", Text, primary_key=True),
)

holds = Table(
    "holds",
    metadata,
    Column("holder", Words, primary_key=True),
    Column("sha256", Text, primary_key=True),
    _required("tenant", Words),
    # A container's id, or the owner's while the blob is being staged: holds that go together.
    Column("keeper", Words),
    ForeignKeyConstraint(["tenant", "sha256"], ["blobs.tenant", "blobs.sha256"]),
    Index("holds_by_blob", "tenant", "sha256"),
    Index("holds_by_keeper", "keeper"),
)

holdings = Table(
    "holdings",
    metadata,
    Column("tenant", Words, primary_key=True),
    _required("bytes", BigInteger),
)

usage = Table(
    "usage",
    metadata,
    Column("tenant", Tenant, primary_key=True),
    Column("user", Words, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("counter", Text, primary_key=True),
    _required("value", Double),
    sqlite_with_rowid=False,
)

documents = Table(
    "documents",
    metadata,
    _sequence(),
    *_belonging(),
    _required("kind", Words),
    _required("id", Words),
    _required("scope", Words),
    _container(),
    _required("created_at", Double),
    _required("body", LargeBinary),
    Column("expires_at", Double),
    Index("documents_by_expiry", "expires_at"),
    Index("documents_by_id", "tenant", "kind", "id", "user", unique=True),
    Index("documents_by_kind", "tenant", "kind", "seq"),
    Index("documents_by_scope", "tenant", "kind", "scope", "seq"),
    Index("documents_by_container", "container_id", "kind", "created_at"),
)

conversations = Table(
    "conversations",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    # No foreign key: a conversation outlives its container, and says so in its next turn.
    Column("container_id", Words),
    _required("updated_at", Double),
    _required("body", LargeBinary),
    *_keeping(),
    Column("expires_at", Double),
    _required("shared", Boolean, server_default=false()),
    Index("conversations_by_tenant", "tenant", "seq"),
    Index("conversations_by_container", "container_id"),
    Index("conversations_by_expiry", "expires_at"),
    Index("conversations_by_user", "tenant", "user", "seq"),
    Index("conversations_by_use", "tenant", "updated_at", "seq"),
    Index("conversations_by_users_use", "tenant", "user", "updated_at", "seq"),
    Index("conversations_by_shared_use", "tenant", "shared", "updated_at", "seq"),
)

# See `records/words.py`. A word is bytes, so that every database and locale keeps it beside the words that it begins.
words = Table(
    "words",
    metadata,
    Column("conversation_id", Words, ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
    Column("word", LargeBinary, primary_key=True),
    _required("tenant", Words),
    Index("words_by_word", "tenant", "word", "conversation_id"),
    sqlite_with_rowid=False,
)

audit = Table(
    "audit",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    _required("event", Text),
    _required("outcome", Words),
    _required("folded_name", Words),
    _required("created_at", Double),
    _required("body", LargeBinary),
    Column("expires_at", Double),
    Index("audit_by_expiry", "expires_at"),
    Index("audit_by_tenant", "tenant", "created_at", "seq"),
    Index("audit_by_user", "tenant", "user", "created_at", "seq"),
    Index("audit_by_event", "tenant", "event", "created_at", "seq"),
    Index("audit_by_outcome", "tenant", "outcome", "created_at", "seq"),
)

answers = Table(
    "answers",
    metadata,
    _sequence(),
    _required("id", Words, unique=True),
    *_belonging(),
    Column("conversation_id", Words),
    _required("stored", Boolean),
    # The process that is working on it; null once it has ended.
    Column("owner", Text),
    _required("created_at", Double),
    _required("body", LargeBinary),
    # Null in a conversation, with which it goes.
    Column("expires_at", Double),
    Column("previous_id", Text),
    Index("answers_by_expiry", "expires_at"),
    Index("answers_by_tenant", "tenant", "seq"),
    Index("answers_by_conversation", "conversation_id", "seq"),
    Index("answers_by_age", "created_at"),
    Index("answers_by_user", "tenant", "user", "seq"),
)

# See `records/uses.py`.
uses = Table(
    "uses",
    metadata,
    Column("user_id", Words, primary_key=True),
    Column("used_id", Words, primary_key=True),
    _required("tenant", Words),
    Index("uses_by_used", "used_id"),
)

items = Table(
    "items",
    metadata,
    _sequence(),
    _required("tenant", Tenant),
    # A conversation's id or an answer's.
    _required("holder", Words),
    _required("id", Words),
    _required("output", Boolean),
    _required("kind", Text),
    _required("body", LargeBinary),
    Index("items_by_holder", "holder", "seq"),
    Index("items_by_id", "tenant", "id"),
)
