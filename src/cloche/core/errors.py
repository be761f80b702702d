"""Failures that a user can act on. Each message says what happened and what to do about it."""

import errno


class ClocheError(Exception):
    """`code` is stable and meant for programs; `param` names the field at fault; `status` is its HTTP class."""

    status = 400
    code = "invalid_request"

    def __init__(self, message: str, *, code: str | None = None, param: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.param = param


class InvalidInput(ClocheError):
    """The request, a file or a setting is malformed or not allowed."""


class Unsupported(InvalidInput):
    """A vendor's feature that cloche cannot honour. It is named, never ignored."""

    code = "unsupported"


class Unauthorized(ClocheError):
    status = 401
    code = "invalid_api_key"


class Forbidden(ClocheError):
    status = 403
    code = "forbidden"


class NotFound(ClocheError):
    """No such thing for this caller. Another tenant's or user's id looks the same."""

    status = 404
    code = "not_found"


class Conflict(ClocheError):
    status = 409
    code = "conflict"


class ContainerBusy(Conflict):
    """Another live process owns the container."""

    code = "container_busy"


class DaemonLost(ClocheError):
    """The process that runs a sandbox's commands has gone, and they and its watchers with it."""

    status = 410
    code = "commands_lost"


class TooLarge(ClocheError):
    status = 413
    code = "too_large"


class Overloaded(ClocheError):
    """Nothing ran; the same request may succeed shortly."""

    status = 429
    code = "overloaded"
    retry_after_s = 1


class ModelError(ClocheError):
    status = 502
    code = "model_error"


class Unavailable(ClocheError):
    """Something that cloche depends on is missing or away."""

    status = 503
    code = "unavailable"
    retry_after_s = 2


class IsolationUnavailable(Unavailable):
    """No sandbox can be made, so no code runs."""

    code = "isolation_unavailable"


class OutcomeUnknown(Unavailable):
    """The request may have had its effect, so no SDK may send it again unasked. Azure's would after a 503."""

    status = 502
    code = "outcome_unknown"
    retry_after_s = 0


class NewerData(Unavailable):
    """A later version of cloche stored it. This one would lose part of it, and so leaves it as it is."""

    code = "newer_data"


class Damaged(ClocheError):
    """A stored file's bytes are not those that were stored. Trying again does not help."""

    status = 500
    code = "file_damaged"


class StorageFull(ClocheError):
    status = 507
    code = "storage_full"


def explain_os_error(error: BaseException) -> ClocheError | None:
    """The error for a machine that has run out of something, if that is what this is."""
    code = error.errno if isinstance(error, OSError) else None
    if code in (errno.ENOSPC, errno.EDQUOT):
        return StorageFull("The disk is full. Free some space and try again; earlier work is kept.")
    if code in (errno.EMFILE, errno.ENFILE):
        return Overloaded("Too many files are open. Try again shortly, or raise the limit (ulimit -n).")
    return None


class QuotaExceeded(StorageFull):
    """The tenant stores all that it may. Not a 5xx, because trying again does not help."""

    status = 413
    code = "storage_quota_exceeded"


def rebuilt(status: int, code: str, message: str, param: str | None = None) -> ClocheError:
    """An error that was recorded, or sent by a server, as the class that was first raised."""
    kinds = [kind for kind in globals().values() if isinstance(kind, type) and issubclass(kind, ClocheError)]
    alike = [kind for kind in kinds if kind.status == status and kind is not ClocheError] or [ClocheError]
    error = next((kind for kind in alike if kind.code == code), alike[0])(message, code=code, param=param)
    error.status = status
    return error
