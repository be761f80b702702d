"""The guard around another vendor's hosted interpreter. It needs no sandbox, so it runs on macOS and Windows too."""

from cloche.core.audit import AuditEntry
from cloche.hosted.files import HostedFile
from cloche.hosted.interpreter import GuardedInterpreter, HostedAnswer

__all__ = ["AuditEntry", "GuardedInterpreter", "HostedAnswer", "HostedFile"]
