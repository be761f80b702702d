"""`cloche audit`."""

from datetime import datetime

import click

from cloche.cli import options
from cloche.cli.terminal import moment, say_json, say_table, tell
from cloche.core.audit import AuditEntry, AuditEvent, AuditSearch
from cloche.core.paging import MAX_PAGE, Window
from cloche.core.settings import Settings
from cloche.core.verdicts import in_words
from cloche.engine.home import Home


@click.command("audit")
@options.tenant_option
@click.option("--event", type=click.Choice([event.value for event in AuditEvent]), help="Only entries of this kind.")
@click.option("--name", type=options.TEXT, metavar="TEXT", help="Only entries with this in their name.")
@click.option("--outcome", type=options.TEXT, help="Only entries with this outcome.")
@click.option("--user", type=options.TEXT, metavar="NAME", help="Only this user's entries.")
@click.option("--since", type=click.DateTime(), metavar="DATE", help="Only entries from this local date or time on.")
@click.option("--until", type=click.DateTime(), metavar="DATE", help="Only entries before this local date or time.")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=50, show_default=True, help="How many to show.")
@click.option("--after", type=options.TEXT, metavar="ID", help="Go on from this entry.")
@options.json_option
@options.with_settings
def command(
    settings: Settings,
    tenant: str,
    event: str | None,
    name: str | None,
    outcome: str | None,
    user: str | None,
    since: datetime | None,
    until: datetime | None,
    limit: int,
    after: str | None,
    as_json: bool,
) -> None:
    """Show the guard's verdicts on answers, uploads and outputs, newest first."""
    search = AuditSearch(
        event=AuditEvent(event) if event else None,
        text=name,
        outcome=outcome,
        user=user,
        since=since.timestamp() if since else None,
        until=until.timestamp() if until else None,
    )
    with Home(settings) as home:
        page = home.reports.audit(tenant, Window(after, limit), search)
    if as_json:
        say_json({"data": page.items, "has_more": page.has_more})
        return
    rows = ((moment(each.created_at), each.user or "", each.event, each.outcome, _about(each)) for each in page.items)
    say_table(("TIME", "USER", "EVENT", "OUTCOME", "ABOUT"), rows)
    if page.has_more:
        tell(f"There are more: add --after {page.items[-1].id}")


def _about(entry: AuditEntry) -> str:
    if entry.event is AuditEvent.KEY:
        return " ".join(filter(None, [entry.name or entry.sha256, entry.detail]))
    if entry.event is not AuditEvent.ANSWER:
        return entry.detail or entry.name or entry.sha256 or ""
    claims = [f"{count} {in_words(verdict)}" for verdict, count in entry.claims.items()]
    rounds = None if entry.rounds is None else f"rounds: {entry.rounds}"
    return "; ".join(filter(None, [entry.receipt_id, rounds, *claims, *entry.caveats, entry.detail]))
