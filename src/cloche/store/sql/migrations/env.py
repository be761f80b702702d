"""Alembic's entry point: runs the revisions on the connection that `store.migrate` passes in."""

from alembic import context

from cloche.store.sql.schema import metadata  # for the names of constraints

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
