"""Mounts some of the host's folders in one jail. The keeper does it, since the template sees none of them."""

import contextlib
import json
import os
import socket
from collections.abc import Sequence

from cloche.linux import syscalls
from cloche.linux.pipes import wait_for
from cloche.linux.sharing import make_mount_points
from cloche.protocol.account import MAX_TERMINALS, TERMINALS
from cloche.sandbox.confine.identity import Identities

_MAX_ORDER_BYTES = 2**17
_PATIENCE_S = 60
_DONE = b"mounted"
TERMINALS_ONLY = (("", TERMINALS),)
"""An order that names no folder of the host's, but a new set of pseudo-terminals."""


def order(keeper: socket.socket, sandbox: int, folders: Sequence[tuple[str, str]]) -> None:
    """In the server. `sandbox` is a pidfd, and `folders` are sources and targets. Raises `OSError`."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            socket.send_fds(keeper, [json.dumps(folders).encode()], [sandbox, theirs.fileno()])
        said = ours.recv(1024) if wait_for(ours.fileno(), _PATIENCE_S) else b"the folder does not answer"
    if said != _DONE:
        raise OSError(said.decode(errors="replace") or "the keeper has ended")


def obey(server: socket.socket, template: int, identities: Identities) -> bool:
    """In the keeper, where `template` is a pidfd. False once the server has gone.

    A grandchild does the work, so that a file system that hangs holds up nothing else, and nobody need reap it.
    """
    message, fds, _, _ = socket.recv_fds(server, _MAX_ORDER_BYTES, 2)
    with contextlib.suppress(OSError):  # the server sees its socket close
        if len(fds) == 2 and (middle := os.fork()):
            os.waitpid(middle, 0)
        elif len(fds) == 2:
            try:
                if not os.fork():
                    os.write(fds[1], _mount(json.loads(message), template, fds[0], identities))
            finally:
                os._exit(0)
    for fd in fds:
        os.close(fd)
    return bool(message)


def _mount(folders: list[list[str]], template: int, sandbox: int, identities: Identities) -> bytes:
    try:
        # In a mount namespace of its own, which still shows the host's files, it may copy their mounts.
        syscalls.setns(template, syscalls.CLONE_NEWUSER)
        syscalls.unshare(syscalls.CLONE_NEWNS)
        copies = {target: syscalls.read_only_copy(source) for source, target in folders if source}
        identities.assume()
        syscalls.setns(sandbox, syscalls.CLONE_NEWNS)
        os.umask(0o022)
        if not copies:
            options = f"newinstance,ptmxmode=0666,mode=0600,max={MAX_TERMINALS}"
            syscalls.mount("devpts", TERMINALS, "devpts", syscalls.MS_NOSUID | syscalls.MS_NOEXEC, options)
            return _DONE
        make_mount_points(copies)
        for target, copy in copies.items():
            syscalls.attach(copy, target)
    except OSError as error:
        return str(error).encode()
    return _DONE
