"""`cloche inspect`: what the model will be told about a file."""

import sys
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.terminal import say, say_json
from cloche.cli.work import container_with
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.settings import Settings


@click.command("inspect")
@click.argument("file", type=options.INPUT_FILE)
@options.json_option
@options.with_settings
def command(settings: Settings, file: Path, as_json: bool) -> None:
    """Show what the model will be told about FILE: its columns or outline, doubts, and the call that loads it.

    CLOCHE_PROFILE_ROWS=0 leaves out every value. Exits 1 when the file cannot be read.
    """
    with container_with(settings, None, None, [file]) as (engine, place):
        try:
            (uploaded,) = engine.containers.current_files(DEFAULT_TENANT, place.id)
            rows = settings.policy_of(DEFAULT_TENANT).profile_rows
            profile = engine.profiles.of(DEFAULT_TENANT, uploaded.name, uploaded.sha256 or "", rows=rows)
        finally:
            place.delete()
    if as_json:
        say_json(profile.data | {"text": profile.text})
    else:
        say(profile.text)
    sys.exit(Exit.FAILED if profile.data["problem"] else Exit.DONE)
