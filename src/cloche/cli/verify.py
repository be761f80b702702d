"""`cloche verify`: checks a receipt offline, and can run its code again."""

import os
import re
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.terminal import moment, one_line, say, say_json
from cloche.core.encodings import encoding_of
from cloche.core.errors import InvalidInput, TooLarge
from cloche.core.settings import Settings
from cloche.core.sizes import MIB, format_size
from cloche.core.verdicts import in_words
from cloche.engine.originals import Originals
from cloche.guard.signing.receipts import PublicKey, Unverified, read_keys, verify
from cloche.guard.signing.statement import Record

if TYPE_CHECKING:
    from cloche.engine.home import Home

VERIFIED, MISMATCH, CANNOT_REPLAY = "verified", "mismatch", "cannot_replay"
_EXIT_CODES = {VERIFIED: Exit.DONE, MISMATCH: Exit.FAILED, CANNOT_REPLAY: Exit.CANNOT_REPLAY}
_LAST_LINES = {VERIFIED: "Verified.", MISMATCH: "NOT VERIFIED.", CANNOT_REPLAY: "It cannot be replayed here."}
_MAX_RECEIPT_BYTES = 256 * MIB
_EXAMPLES = """\b
Examples:
  cloche verify receipt.json --key keys.json --file chart.png
  cloche verify rcpt_0a1b... --replay
"""


@click.command("verify", epilog=_EXAMPLES)
@click.argument("receipt", type=options.TEXT)
@click.option("--key", type=options.INPUT_FILE, help="Trust these public keys, not this home's: PEM or JSON.")
@click.option(
    "--file", "files", type=options.INPUT_FILE, multiple=True, help="An input or output to check. Repeatable."
)
@click.option("--replay", "replays", is_flag=True, help="Run the code again in a fresh sandbox, and compare.")
@options.tenant_option
@options.json_option
@options.with_settings
def command(
    settings: Settings,
    receipt: str,
    key: Path | None,
    files: tuple[Path, ...],
    replays: bool,
    tenant: str,
    as_json: bool,
) -> None:
    """Check a receipt's signature and hashes. RECEIPT is a file, - for standard input, or an id in this home.

    Exits 0 when all holds, 1 on a mismatch, and 4 when the code cannot be replayed.
    """
    record, lines = None, list[str]()
    with ExitStack() as opened:
        by_id = bool(re.fullmatch("rcpt_[0-9a-f]+", receipt)) and not os.path.exists(receipt)
        has_home = settings.database_url or (settings.home / "cloche.db").exists()
        home = opened.enter_context(_home(settings)) if has_home and (by_id or replays or not key) else None
        content = _stored(settings, home, tenant, receipt) if by_id else _read(receipt)
        try:
            keys = read_keys(_read(str(key))) if key else home.receipts.public_keys() if home else []
            statement, signer = verify(content, keys)
        except Unverified as error:
            outcome, lines = MISMATCH, [error.message]
        else:
            record = statement.predicate
            originals = Originals(record, files, home)
            lines = _summary(record, signer)
            outcome = _check_files(originals, lines)
            if replays and outcome == VERIFIED:
                outcome = _replay(record, settings, originals, lines)
    if as_json:
        say_json({"outcome": outcome, "findings": lines, "record": record})
    else:
        say("\n".join([*map(one_line, lines), _LAST_LINES[outcome]]))
    sys.exit(_EXIT_CODES[outcome])


def _home(settings: Settings) -> "Home":
    from cloche.engine.home import Home  # with --key, a receipt is checked on any system and with no home

    return Home(settings)


def _read(path: str) -> bytes:
    try:
        with click.open_file(path, "rb") as file:
            content: bytes = file.read(_MAX_RECEIPT_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > _MAX_RECEIPT_BYTES:
        raise TooLarge(f"{path} is over {format_size(_MAX_RECEIPT_BYTES)}, so it is no receipt.")
    # Windows PowerShell's `>` saves UTF-16, and Notepad may add a byte order mark.
    return content.decode(encoding_of(content) or "utf-8", "replace").encode()


def _stored(settings: Settings, home: "Home | None", tenant: str, receipt_id: str) -> bytes:
    if home is None:
        raise InvalidInput(f"{settings.home} holds no receipts. Set CLOCHE_HOME, or give the receipt as a file.")
    return msgspec.json.encode(home.receipts.get(tenant, receipt_id))


def _summary(record: Record, signer: PublicKey) -> list[str]:
    retired = f", retired {moment(signer.retired_at)}" if signer.retired_at else ""
    verdicts = Counter(claim.verdict for claim in record.grounding.claims)
    claims = ", ".join(f"{count} {in_words(verdict)}" for verdict, count in verdicts.items()) or "none"
    earlier = sum(step.earlier for step in record.steps)
    return [
        f"{record.id} was issued {moment(record.issued_at)}, and signed by key {signer.id[:16]}{retired}.",
        f"Mode: {in_words(record.grounding.mode)}. Model: {record.model}. Claims: {claims}.",
        f"Inputs: {len(record.inputs)}. Executions: {len(record.steps) - earlier}, after {earlier} earlier."
        + (f" References: {len(record.references)}." if record.references else ""),
        *(f"Caveat: {caveat.message}" for caveat in record.grounding.caveats),
    ]


def _check_files(originals: Originals, lines: list[str]) -> str:
    identified, altered = originals.identify(), originals.altered()
    for path, name in identified.items():
        lines.append(f"{path} is {name}." if name else f"{path} matches no hash in the receipt.")
    lines += [f"The stored copy of {name} no longer has the hash in the receipt." for name in altered]
    return MISMATCH if altered or None in identified.values() else VERIFIED


def _replay(record: Record, settings: Settings, originals: Originals, lines: list[str]) -> str:
    if sys.platform != "linux":
        lines.append("A replay needs cloche's sandbox, which needs Linux.")
        return CANNOT_REPLAY
    from cloche.engine.replay import replay

    outcome = replay(record, settings, originals)
    lines += [*outcome.obstacles, *outcome.differences, *(f"Note: {note}" for note in dict.fromkeys(outcome.notes))]
    if outcome.inconclusive:
        return CANNOT_REPLAY
    if not outcome.differences:
        has_run = outcome.steps_run or outcome.references_evaluated
        lines.append("The replay gave the same outputs." if has_run else "There was no code to replay.")
    return MISMATCH if outcome.differences else VERIFIED
