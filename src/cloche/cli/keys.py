"""`cloche keys`."""

import time

import click

from cloche.cli import options
from cloche.cli.terminal import moment, say, say_json, say_table, tell
from cloche.core.callers import TRUSTED_FOR_S
from cloche.core.errors import NotFound
from cloche.core.settings import Settings
from cloche.engine.home import Home


@click.group("keys")
def command() -> None:
    """Create, list and revoke API keys. A key sees only its own tenant's containers, files and answers."""


@command.command("create")
@options.tenant_option
@click.option("--operator", is_flag=True, help="Let it read /metrics and all usage, and manage its tenant's keys.")
@options.with_settings
def create(settings: Settings, tenant: str, operator: bool) -> None:
    """Print a new key, alone on standard output. A new name makes a new tenant."""
    with Home(settings) as home:
        key, secret = home.keys.create(tenant, operator=operator)
    say(secret)
    tell(f"Made {key.id} for the tenant {tenant}. The key cannot be shown again.")


@command.command("list")
@options.json_option
@options.with_settings
def list_keys(settings: Settings, as_json: bool) -> None:
    """List the keys' ids. The keys themselves are not stored."""
    with Home(settings) as home:
        keys = home.keys.list()
    if as_json:
        say_json({"data": keys})
    else:
        rows = ((key.id, key.tenant, "yes" if key.operator else "no", moment(key.created_at)) for key in keys)
        say_table(("ID", "TENANT", "OPERATOR", "CREATED"), rows)


@command.command("revoke")
@click.argument("key", type=options.TEXT)
@options.with_settings
def revoke(settings: Settings, key: str) -> None:
    """Revoke a key, given its id or the key itself. When this returns, no server accepts it."""
    with Home(settings) as home:
        found = home.keys.authenticate(key) or home.keys.get(key)
        if found is None:
            raise NotFound("There is no such key. `cloche keys list` shows the ids.")
        home.keys.revoke(found)
    time.sleep(TRUSTED_FOR_S)
    tell(f"Revoked {found.id}.")
