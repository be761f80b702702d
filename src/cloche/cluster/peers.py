"""Makes calls to other nodes over connections that stay open, and tells a call that never left from one that did."""

import socket
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from cloche.cluster.calls import CANCEL, Call, Reply
from cloche.cluster.connection import Connection, for_at_most, tune
from cloche.core.cancellation import Cancellation
from cloche.core.errors import ClocheError, Unavailable
from cloche.core.executions import Output
from cloche.store.processes.leases import Contact, Leases

_CONNECT_S = 5
_MAX_IDLE_CONNECTIONS = 8
_REMINDER_S = 0.25


class Unreachable(Unavailable):
    """The call was not delivered."""

    def __init__(self) -> None:
        super().__init__(
            "The node that has this container cannot be reached. Nothing ran. Try again shortly, or check "
            "CLOCHE_NODE_HOST and the network between nodes."
        )


class Severed(Exception):
    """The call was delivered, and no reply will come."""


class Peers:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._lock = threading.Lock()
        self._idle: defaultdict[Contact, list[Connection]] = defaultdict(list)

    def call(
        self,
        contact: Contact,
        call: Call,
        on_output: Callable[[Output], None] | None = None,
        cancellation: Cancellation | None = None,
    ) -> Reply:
        """Raises what the other node raised. Waits for as long as that node has its lease."""
        connection, remind_at = self._connection(contact), 0.0

        def watch() -> None:
            nonlocal remind_at
            with suppress(ClocheError):  # out of touch with the database, this node cannot tell
                if not self._leases.is_alive(call.node):
                    raise Severed
            # It is sent until the cell ends, because the first may overtake the cell.
            if cancellation and cancellation.cancelled and time.monotonic() >= remind_at:
                with suppress(ClocheError, Severed):
                    self.call(contact, replace(call, method=CANCEL, arguments={}))
                remind_at = time.monotonic() + _REMINDER_S

        try:
            connection.send(call)
        except OSError:  # part of a frame is never acted on
            connection.close()
            raise Unreachable from None
        try:
            while (reply := _next_reply(connection, watch)).output:
                if on_output:
                    on_output(reply.output)
                watch()
        except BaseException:
            connection.close()
            raise
        self._keep(contact, connection)
        if reply.fault:
            raise reply.fault.error()
        return reply

    def _connection(self, contact: Contact) -> Connection:
        with self._lock:
            idle = self._idle[contact]
            while idle:
                if (connection := idle.pop()).is_open():
                    return connection
                connection.close()
            self._close_idle(keep={contact, *(member.contact for member in self._leases.others.values())})
        try:
            return _connect(contact)
        except OSError:
            raise Unreachable from None

    def _keep(self, contact: Contact, connection: Connection) -> None:
        with self._lock:
            if len(self._idle[contact]) < _MAX_IDLE_CONNECTIONS:
                self._idle[contact].append(connection)
                return
        connection.close()

    def _close_idle(self, keep: set[Contact | None]) -> None:
        for contact in [contact for contact in self._idle if contact not in keep]:
            for connection in self._idle.pop(contact):
                connection.close()

    def close(self) -> None:
        with self._lock:
            self._close_idle(keep=set())


def _next_reply(connection: Connection, watch: Callable[[], None]) -> Reply:
    try:
        return connection.receive(Reply, watch)
    except OSError:
        raise Severed from None


def _connect(contact: Contact) -> Connection:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # only this node's own certificate is trusted
    context.load_verify_locations(cadata=contact.certificate)
    with socket.create_connection((contact.host, contact.port), _CONNECT_S) as plain:
        tune(plain)
        connection = Connection(context.wrap_socket(plain))
    try:
        connection.send(contact.token)
        connection.receive(bool, for_at_most(_CONNECT_S))
    except BaseException:
        connection.close()
        raise
    return connection
