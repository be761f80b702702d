"""`cloche retention`."""

import click

from cloche.cli import options
from cloche.cli.terminal import say, say_json, say_table, tell
from cloche.core.retention import DEFAULT_DAYS
from cloche.core.settings import Settings
from cloche.engine.home import Home


@click.command("retention")
@click.option("--apply", is_flag=True, help="Give those records these settings. What is then past its time is deleted.")
@options.json_option
@options.with_settings
def command(settings: Settings, apply: bool, as_json: bool) -> None:
    """Count the stored records that were promised another retention than the present settings give."""
    with Home(settings) as home:
        differences = home.retention.differences()
        if apply:
            home.retention.apply()
    if as_json:
        say_json({"applied": apply, **differences})
        return
    days = settings.retention_days
    say(f"Work is kept for {days or DEFAULT_DAYS:g} days from its last use", end="")
    say("." if days else "; named containers and the console's conversations, until deleted.")
    say(f"Audit entries are kept for {settings.audit_retention_days:g} days.\n")
    say_table(
        ("RECORDS", "TO KEEP LONGER", "TO DELETE SOONER"), ((k, d.longer, d.shorter) for k, d in differences.items())
    )
    if any(each.longer or each.shorter for each in differences.values()):
        tell("Applied." if apply else "Nothing was changed. To change them: cloche retention --apply")
