"""`cloche receipts`."""

import click

from cloche.cli import options
from cloche.cli.terminal import say, say_json, tell
from cloche.core.settings import Settings
from cloche.engine.home import Home


@click.group("receipts")
def command() -> None:
    """Export receipts and the public keys that check them, and rotate the signing key."""


@command.command("show")
@click.argument("receipt_id", metavar="ID", type=options.TEXT)
@options.tenant_option
@options.with_settings
def show(settings: Settings, receipt_id: str, tenant: str) -> None:
    """Print a signed receipt. `cloche verify --json` prints what it says."""
    with Home(settings) as home:
        say_json(home.receipts.get(tenant, receipt_id))


@command.command("keys")
@options.with_settings
def keys(settings: Settings) -> None:
    """Print the public keys, as `cloche verify --key` takes them."""
    with Home(settings) as home:
        say_json({"data": home.receipts.public_keys()})


@command.command("rotate")
@click.option("--revoke", is_flag=True, help="The old key leaked: stop trusting the receipts that it signed.")
@options.with_settings
def rotate(settings: Settings, revoke: bool) -> None:
    """Sign with a new key from now on, on every server that shares this store. Prints its id."""
    with Home(settings) as home:
        say(home.receipts.rotate(revoke=revoke).id)
    tell("Receipts that the old key signed " + ("no longer verify here." if revoke else "still verify."))
