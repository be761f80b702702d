"""`cloche ask`: the main job."""

import os
import sys
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.exits import Exit
from cloche.cli.progress import Progress
from cloche.cli.terminal import one_line, say, say_json, tell
from cloche.cli.work import STOP_SIGNALS, bring_back, container_with, out_folder, tell_notice
from cloche.client.interrupts import cancelled_by_signals
from cloche.core.answers import AnswerStatus
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.delivery import delivering
from cloche.core.events import Event, fold
from cloche.core.settings import Settings
from cloche.core.verdicts import ClaimVerdict, Grounding, Mode
from cloche.engine.doctor import check_embedded_model
from cloche.engine.first_run import begin_fetching_model
from cloche.engine.views import Answer, answer_document, answer_of

_EXAMPLES = """\b
Examples:
  cloche ask "What is the factorial of 100?"
  cloche ask "Chart revenue by month." sales.csv --container q3 --out out
  cloche ask "Now only for the north." --container q3 --out out

With no CLOCHE_MODEL_URL a small model runs on this machine."""
_ORDER = "The question comes first, in quotes, and then the files."
_VERDICTS = {
    Mode.GROUNDED: "Grounded in what the code produced",
    Mode.PARTIAL: "Only partly grounded",
    Mode.REFUSED: "Refused",
    Mode.CONVERSATIONAL: "Conversational: it rests on no computed result",
}


@click.command("ask", epilog=_EXAMPLES)
@click.argument("question", type=options.TEXT)
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.Hinted(options.INPUT_FILE, _ORDER))
@options.container_option
@options.out_option
@click.option("--model", type=options.TEXT, metavar="NAME", help="A [models.NAME] table of cloche.toml.")
@options.runtime_option
@click.option("-q", "--quiet", is_flag=True, help="Do not show the code and its output as they come.")
@options.json_option
@options.with_settings
def command(
    settings: Settings,
    question: str,
    files: tuple[Path, ...],
    container: str | None,
    out: Path | None,
    model: str | None,
    runtime: str | None,
    quiet: bool,
    as_json: bool,
) -> None:
    """Ask a question. A model writes Python, a sandbox runs it, and each figure is checked against the output.

    Each FILE appears as /mnt/data/NAME. The answer goes to standard output and the work to standard error.
    Exits 0, or 3 when the answer is refused.
    """
    if not question.strip():
        raise click.BadParameter("it is empty.", param_hint="QUESTION")
    if "." in question and " " not in question and os.path.isfile(question):
        raise click.BadParameter(f"it is a file. {_ORDER}", param_hint="QUESTION")
    _check_model(settings, model)
    folder = out_folder(out, files) if out else None
    wait_for_model = begin_fetching_model(settings, model)
    with container_with(settings, container, runtime, files) as (engine, place), delivering():
        wait_for_model()
        with cancelled_by_signals(*STOP_SIGNALS) as cancellation:
            events = engine.questions.ask(
                DEFAULT_TENANT, question, container_id=place.id, model=model, cancellation=cancellation
            )
            answer = answer_of(fold(events if quiet else _watched(events)))
        if as_json:
            say_json(answer_document(answer))
        elif answer.text:
            say(answer.text.replace("\r", ""))
        for notice in answer.notices if quiet else ():
            tell_notice(notice)
        if answer.status in (AnswerStatus.COMPLETED, AnswerStatus.INCOMPLETE):
            _tell_grounding(answer.grounding)
        bring_back(place, answer.files, folder)
        if container is None and answer.executions and not quiet:
            tell(f"To follow up: cloche ask QUESTION --container {place.id}")
    sys.exit(_conclude(answer))


def _check_model(settings: Settings, model: str | None) -> None:
    """Before the first start spends minutes on building the runtime."""
    if model and model != settings.model and model not in settings.models:
        known = f"It has {', '.join(settings.models)}." if settings.models else "It has none."
        raise click.BadParameter(
            f"cloche.toml has no table [models.{model}]. {known} Add one, or set CLOCHE_MODEL_URL and CLOCHE_MODEL.",
            param_hint="--model",
        )
    if not (settings.model_url or settings.models or find_spec("xllamacpp")):
        check_embedded_model(settings)


def _watched(events: Iterable[Event]) -> Iterator[Event]:
    with Progress() as progress:
        for event in events:
            progress.show(event)
            yield event


def _tell_grounding(grounding: Grounding) -> None:
    verdicts = [claim.verdict for claim in grounding.claims]
    traced = sum(verdict in (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED, ClaimVerdict.GIVEN) for verdict in verdicts)
    count = f"; {traced} of {len(verdicts)} claims traced" if verdicts else ""
    count += f", {weak} weak" if (weak := verdicts.count(ClaimVerdict.WEAK)) else ""
    tell(f"\n{_VERDICTS[grounding.mode]}{count}.")
    for reason in grounding.reasons:
        tell(f"  {one_line(reason)}")
    for caveat in grounding.caveats:
        tell(f"  Caveat{', stated in the answer' * caveat.disclosed}: {caveat.message}")
    if grounding.receipt_id and grounding.interpreter_ran:
        tell(f"Receipt: {grounding.receipt_id}")


def _conclude(answer: Answer) -> Exit:
    if answer.status is AnswerStatus.CANCELLED:
        tell("Stopped. The work so far is kept.")
        return Exit.FAILED
    if answer.error:
        tell(f"Error: {answer.error.message}")
        return Exit.FAILED
    if answer.status is AnswerStatus.INCOMPLETE:
        tell("Note: the model ran out of tokens before it finished.")
    return Exit.REFUSED if answer.grounding.mode is Mode.REFUSED else Exit.DONE
