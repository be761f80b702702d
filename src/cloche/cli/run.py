"""`cloche run`: one cell, with no model."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.terminal import one_line, say, say_json, tell
from cloche.cli.work import STOP_SIGNALS, bring_back, container_with, out_folder, tell_notice
from cloche.client.folders import Folder
from cloche.client.interrupts import cancelled_by_failure, cancelled_by_signals
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.delivery import delivering
from cloche.core.errors import InvalidInput, TooLarge
from cloche.core.executions import Cell, Execution, Output, Status, pictures_in, shown_texts
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.guard.caveats.wording import caveats_in

_EXAMPLES = """\b
Examples:
  cloche run -c "2 ** 100"
  cloche run report.py --file sales.csv --out out
  cloche run --container q3 --file sales.csv -c "df = read_table('sales.csv')"
  cloche run --container q3 -c "df.revenue.sum()"
"""


@click.command("run", epilog=_EXAMPLES)
@click.argument("script", type=options.Hinted(click.File("rb"), "To give code itself, use -c."), required=False)
@click.option("-c", "code", type=options.TEXT, metavar="CODE", help="The code to run, instead of a SCRIPT.")
@click.option("--file", "files", type=options.INPUT_FILE, multiple=True, help="Give it as /mnt/data/NAME. Repeatable.")
@options.container_option
@options.out_option
@click.option("--timeout", type=float, metavar="SECONDS", help="Interrupt the code after this long.")
@options.runtime_option
@options.json_option
@options.with_settings
def command(
    settings: Settings,
    script: BinaryIO | None,
    code: str | None,
    files: tuple[Path, ...],
    container: str | None,
    out: Path | None,
    timeout: float | None,
    runtime: str | None,
    as_json: bool,
) -> None:
    """Run Python in a sandbox, as a notebook cell. SCRIPT may be - for standard input.

    The code's output and the value of its last expression are printed. Exits 0 when the status is ok, else 1.
    """
    if (script is None) == (code is None):
        raise click.UsageError("Give either a SCRIPT or -c CODE.")
    if timeout is not None and not timeout > 0:
        raise click.BadParameter("it must be above zero.", param_hint="--timeout")
    cell = Cell(_read(script, settings.max_request_bytes) if script else code or "", timeout_s=timeout)
    folder = out_folder(out, files) if out else None
    with container_with(settings, container, runtime, files) as (engine, place), delivering():
        with cancelled_by_signals(*STOP_SIGNALS) as stop, cancelled_by_failure(_echo, stop) as echo:
            on_output = None if as_json else echo
            execution = engine.containers.run(DEFAULT_TENANT, place.id, cell, on_output=on_output, cancellation=stop)
        if as_json:
            from cloche.engine.views import execution_document

            say_json(execution_document(execution))
        else:
            _report(execution)
        all_saved = bring_back(place, execution.files, folder)
        if folder or not as_json:
            _save_pictures(execution, folder)
        if all_saved and container is None:
            place.delete()
    sys.exit(Exit.DONE if execution.status is Status.OK else Exit.FAILED)


def _read(script: BinaryIO, max_bytes: int) -> str:
    """Decoded as Python would: UTF-8, unless the script declares another encoding."""
    from importlib.util import decode_source

    source = script.read(max_bytes + 1)
    if len(source) > max_bytes:
        raise TooLarge(
            f"{script.name} is over {format_size(max_bytes)} (CLOCHE_MAX_REQUEST_BYTES). Pass data by --file."
        )
    try:
        return decode_source(source)
    except (SyntaxError, UnicodeError, LookupError):
        raise InvalidInput(f"{script.name} is not Python source in UTF-8. Pass data with --file.") from None


def _echo(output: Output) -> None:
    (say if output.stream == "stdout" else tell)(output.text, end="")


def _report(execution: Execution) -> None:
    """What comes after the output, which was shown as it arrived."""
    if text := "\n".join(shown_texts(execution.displays, execution.result)):
        say(text if execution.stdout[-1:] in ("", "\n") else f"\n{text}")
    if execution.truncated:
        tell("\nNote: the output was cut at its limit (CLOCHE_MAX_OUTPUT_BYTES). Write long output to a file.")
    for notice in execution.notices:
        tell_notice(notice)
    for caveat in caveats_in(execution.parts, execution.id):
        tell(f"Caveat: {caveat.message}")
    if error := execution.error:
        is_the_codes = execution.status is Status.ERROR
        tell(error.traceback.rstrip() or (f"{error.name}: {error.message}" if is_the_codes else ""))
        if not is_the_codes:
            advice = error.message.replace("raise timeout_s", "raise --timeout")
            tell(f"The run ended with the status {execution.status}. {advice}")


def _save_pictures(execution: Execution, folder: Folder | None) -> None:
    pictures = pictures_in(execution.displays, execution.number)
    if folder is None:
        if pictures:
            tell(f"Showed {len(pictures)} chart{'s' * (len(pictures) > 1)}. Add --out DIR to save charts.")
        return
    for picture in pictures:
        saved = folder.save(picture.name, [picture.content])
        tell(f"Saved {one_line(str(saved))}")
