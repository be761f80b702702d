"""The words in which a caller and the model are told what did not survive."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cloche.core.executions import Notice

# A message stays readable; a notice's `lost` has every name.
_MAX_LISTED = 30
_MAX_ITEM_CHARS = 200

INTERPRETER_LOST = Notice(
    "interpreter_lost",
    "The interpreter was lost. Files are kept, and variables return from the last snapshot. "
    "The next execution names any that do not.",
)
UNRECORDED = Notice(
    "execution_not_stored",
    "An earlier cell ran, but its record could not be stored. What it did to variables and files may still be there.",
)
WORKSPACE_UNREAD = Notice(
    "files_not_kept", "/mnt/data could not be read, so this cell's changes to it were not stored."
)
STORED_IN_PART = Notice(
    "files_not_kept",
    "Storing a change to many files was cut short, so /mnt/data may have only a part of it. "
    "Each file is whole, and is as it was before that change or after it.",
)
FORKED_IN_PART = Notice(
    "files_not_kept", "This fork was never finished. It lacks files or history, and will be deleted. Fork again."
)
SCAN_INCOMPLETE = Notice(
    "files_not_kept", "Some paths in /mnt/data are too deep, too long or too many to list. They are not stored."
)
HOST_SHORT_OF_MEMORY = Notice(
    "host_memory_short", "The machine was running out of memory, so this cell, which used the most, was stopped."
)


def listed(items: Collection[str]) -> str:
    shown = [item[:_MAX_ITEM_CHARS] for item in list(items)[:_MAX_LISTED]]
    return ", ".join(shown) + (f" and {len(items) - len(shown)} more" if len(items) > len(shown) else "")


def _with_reasons(lost: Mapping[str, str]) -> str:
    return listed([f"{name} ({reason})" if reason else name for name, reason in sorted(lost.items())])


def chart_not_kept(name: str, reason: str) -> Notice:
    return Notice("files_not_kept", f"The picture {name} was shown, but could not be kept as a file. {reason}")


def rolled_back(lost: Mapping[str, str]) -> Notice:
    message = "Variables are as they were before this cell. Files keep whatever it did to them."
    if lost:
        message += f" These are gone, because it changed what they had open; make them again: {_with_reasons(lost)}."
    return Notice("state_rolled_back", message, tuple(sorted(lost)))


def restarted(lost: Mapping[str, str]) -> Notice:
    message = (
        "The interpreter ended while it was idle. Variables are as the last cell left them; "
        "background threads and processes have stopped, and what they changed in memory since is gone."
    )
    if lost:
        message += f" These are gone, because what they had open has changed: {_with_reasons(lost)}."
    return Notice("interpreter_restarted", message, tuple(sorted(lost)))


def variables_lost(lost: Mapping[str, str]) -> Notice:
    message = f"The container woke from a snapshot. These did not come back; make them again: {_with_reasons(lost)}."
    return Notice("state_restored", message, tuple(sorted(lost)))


def snapshot_lost(reason: str, names: Collection[str]) -> Notice:
    message = f"The container has its files but not its variables, because its snapshot {reason}."
    detail = f" Make them again: {listed(sorted(names))}." if names else ""
    return Notice("state_lost", message + detail, tuple(sorted(names)))


def behind(execution_ids: Sequence[str], gone: Mapping[str, str], doubted: Collection[str]) -> Notice:
    message = (
        "The interpreter ended before its latest state was saved. Files are kept, but variables, the working folder "
        f"and options are as they were before these executions: {listed(execution_ids)}."
    )
    if gone:
        message += f" Gone: {_with_reasons(gone)}."
    if doubted:
        message += f" Back at an earlier value, which may be out of date: {listed(sorted(doubted))}."
    return Notice("state_restored", message, tuple(sorted({*gone, *doubted})))


def of_an_earlier_cell(notice: Notice) -> Notice:
    return replace(notice, message=f"The reply to an earlier cell may not have arrived. It said: {notice.message}")


def missed(lost: Collection[str]) -> Notice:
    detail = f" They named as lost: {listed(sorted(lost))}." if lost else ""
    message = f"More notices went undelivered than are repeated here. The container's executions have them.{detail}"
    return Notice("notices_missed", message, tuple(sorted(lost)))


def background_work_lost(doubted: Collection[str]) -> Notice:
    message = "Threads or processes were at work in the background. What they did since it was last saved is gone."
    if doubted:
        message += f" These may be out of date: {listed(sorted(doubted))}."
    return Notice("state_restored", message, tuple(sorted({"background work", *doubted})))


def runtime_moved(name: str, after: str) -> Notice:
    return Notice("runtime_changed", f"An operator moved this container to {name} ({after}). Packages may differ.")


def runtime_changed(before: str, name: str, after: str) -> Notice:
    return Notice(
        "runtime_changed",
        f"The runtime that this container was made with ({before}) can no longer be had, so it now runs on "
        f"{name} ({after}). Packages may differ.",
    )


def files_not_kept(paths: Collection[str], why: str) -> Notice:
    return Notice("files_not_kept", f"Not stored, and gone once the container sleeps: {listed(paths)}. {why}")


def files_lost(paths: Collection[str]) -> Notice:
    message = f"These files were never stored, or are damaged in the store, and are gone: {listed(paths)}."
    return Notice("files_lost", message)


def files_not_placed(paths: Collection[str], error: OSError) -> Notice:
    return Notice(
        "files_not_placed",
        f"These files are stored but could not be put in the sandbox ({error.strerror}): {listed(paths)}. "
        "Delete other files to make room; they are tried again before each cell.",
    )


def secrets_lost(names: Collection[str]) -> Notice:
    return Notice(
        "secrets_lost",
        f"Secrets are never stored, so after a restart these must be given again: {listed(names)}. Until the "
        "container's network policy is set again, a request that needs one is refused.",
    )


def dataset_missing(path: str, why: str) -> Notice:
    return Notice("dataset_missing", f"{path} is not there, because {why}. An operator can run `cloche doctor`.")


def skill_missing(name: str, why: str) -> Notice:
    return Notice("skill_missing", f"The skill {name} is not there: {why.rstrip('.')}.")


def container_expired(moment: float) -> Notice:
    when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))
    return Notice(
        "container_expired",
        f"The earlier container of this name expired, and was deleted on {when} with its files and variables.",
    )


def container_replaced(*, attachments_return: bool) -> Notice:
    message = "The container of the earlier turns no longer exists, so this turn starts in a new one. "
    if attachments_return:
        message += "Earlier variables and saved files are gone; attached files are there again."
    else:
        message += "Earlier variables and files are gone."
    return Notice("container_replaced", message)
