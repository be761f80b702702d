"""`cloche doctor`."""

import sys

import click

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.terminal import say, say_json, tell
from cloche.core.settings import Settings
from cloche.engine.doctor import examine, offer_fix


@click.command("doctor")
@click.option("--fix", is_flag=True, help="Where AppArmor forbids sandboxes, show a profile and offer to install it.")
@click.option("--yes", is_flag=True, help="With --fix: install it without asking.")
@options.json_option
@options.with_settings
def command(settings: Settings, fix: bool, yes: bool, as_json: bool) -> None:
    """Check what isolation and limits this machine gives, and run a cell to prove it.

    Exits 0 when code can run, else 1. Each missing thing comes with its fix.
    """
    if yes and not fix:
        raise click.UsageError("--yes goes with --fix.")
    if fix and not offer_fix(agreed=yes):
        tell("There is nothing for --fix to install: it only gives cloche an AppArmor profile, where one is needed.")
    findings = []
    for finding in examine(settings):
        findings.append(finding)
        if not as_json:
            mark = "ok" if finding.ok else "MISSING" if finding.required else "warning"
            say(f"{mark:8} {finding.name}: {finding.detail}")
            if finding.fix and not finding.ok:
                say(f"{'':8} Fix: {finding.fix}")
    ready = all(finding.ok for finding in findings if finding.required)
    if as_json:
        say_json({"ready": ready, "isolation": settings.isolation, "findings": findings, "limits": settings.limits})
    else:
        say(f"\n{'Code runs' if ready else 'No code will run'} here under the {settings.isolation} isolation.")
    sys.exit(Exit.DONE if ready else Exit.FAILED)
