"""`cloche usage`."""

from contextlib import closing

import click

from cloche.cli import options
from cloche.cli.terminal import say_json, say_table
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.engine.reports import usage_day
from cloche.store.records.usage import UsageDay
from cloche.store.store import Store

_HEADS = ("DAY", "TENANT", "SESSIONS", "EXECUTIONS", "CPU S", "MEMORY MIB*S", "STORED", "TOKENS IN", "TOKENS OUT")


@click.command("usage")
@click.option("--tenant", type=options.TEXT, metavar="NAME", help="Only this tenant.")
@options.json_option
@options.with_settings
def command(settings: Settings, tenant: str | None, as_json: bool) -> None:
    """Show sessions, executions, CPU, memory, storage and model tokens, by tenant and UTC day."""
    with closing(Store(settings)) as store:
        days = store.usage.by_day(tenant)
        totals = {name: store.usage.total(name) for name in sorted({day.tenant for day in days})}
    if as_json:
        say_json({"tenants": totals, "days": [usage_day(day) for day in days]})
    else:
        say_table(_HEADS, map(_row, [*days, *(UsageDay(name, "total", total) for name, total in totals.items())]))


def _row(day: UsageDay) -> tuple[str, ...]:
    count = day.counters
    return (
        day.day,
        day.tenant,
        f"{count['sessions']:,.0f}",
        f"{count['executions']:,.0f}",
        f"{count['cpu_s']:,.1f}",
        f"{count['memory_mib_s']:,.0f}",
        format_size(int(count["stored_bytes"])),
        f"{count['input_tokens']:,.0f}",
        f"{count['output_tokens']:,.0f}",
    )
