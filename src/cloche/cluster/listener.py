"""Takes calls from other nodes. Its certificate and token are made at each start and published in the database.

So only those who can read the database can call a node and check its identity, and no secret has to be handed out.
"""

import datetime
import hmac
import logging
import secrets
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cloche.cluster.calls import Call, Fault, Reply
from cloche.cluster.connection import Connection, for_at_most, tune
from cloche.core.errors import ClocheError, InvalidInput, explain_os_error
from cloche.linux import syscalls
from cloche.store.processes.leases import Contact

log = logging.getLogger(__name__)

Answer = Callable[[Call, Callable[[Reply], None]], Reply]
"""Carries out a call. It may send output ahead through its second argument."""

_GREETING_S = 10
_MAX_GREETING_BYTES = 256
# Each connection has a thread, so those that have not yet shown the token are counted.
_MAX_STRANGERS = 256


class Listener:
    def __init__(self, host: str, port: int, answer: Answer) -> None:
        self._answer = answer
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._socket = socket.create_server(address, family=family, backlog=1024)
        except (OSError, UnicodeError) as error:
            raise InvalidInput(
                f"Cannot listen for other nodes on {host}, port {port} ({error}). "
                "Set CLOCHE_NODE_HOST to an address of this machine, and CLOCHE_NODE_PORT to a free port."
            ) from None
        self._context, certificate = _identity()
        self.contact = Contact(host, self._socket.getsockname()[1], certificate, secrets.token_hex(32))
        self._strangers = threading.BoundedSemaphore(_MAX_STRANGERS)
        self._changed = threading.Condition()
        self._links: set[ssl.SSLSocket] = set()
        self._calls = 0
        self._closed = False
        threading.Thread(target=self._accept, name="cloche-listener", daemon=True).start()

    def _accept(self) -> None:
        while not self._closed:
            try:
                link, _ = self._socket.accept()
            except OSError:  # closed, or out of descriptors for now
                time.sleep(0.1)
                continue
            if not self._strangers.acquire(blocking=False):
                link.close()
                continue
            try:
                threading.Thread(target=self._serve, args=(link,), name="cloche-call", daemon=True).start()
            except RuntimeError:  # out of threads for now; the caller tries again
                self._strangers.release()
                link.close()

    def _serve(self, plain: socket.socket) -> None:
        with suppress(OSError), plain, self._greeted(plain) as link:
            connection = Connection(link)
            self._links.add(link)
            try:
                connection.send(True)
                while not self._closed:
                    self._take(connection.receive(Call, None), connection)
            finally:
                self._links.discard(link)

    def _greeted(self, plain: socket.socket) -> ssl.SSLSocket:
        try:
            tune(plain)
            plain.settimeout(_GREETING_S)
            link = self._context.wrap_socket(plain, server_side=True)
            try:
                token = Connection(link).receive(str, for_at_most(_GREETING_S), _MAX_GREETING_BYTES)
                if not hmac.compare_digest(token.encode(errors="replace"), self.contact.token.encode()):
                    raise PermissionError
            except BaseException:
                link.close()
                raise
            return link
        finally:
            self._strangers.release()

    def _take(self, call: Call, connection: Connection) -> None:
        with self._changed:
            self._calls += 1
        try:
            try:
                reply = self._answer(call, connection.send)
            except Exception as error:  # noqa: BLE001 - the caller must hear of every end
                reply = Reply(fault=Fault.of(_explained(error)))
            connection.send(reply)
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def await_calls(self, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._calls, timeout_s)

    def close(self) -> None:
        self._closed = True
        for link in (self._socket, *list(self._links)):
            with suppress(OSError):  # beneath TLS, which belongs to the thread that is reading
                socket.socket.shutdown(link, socket.SHUT_RD)
        self._socket.close()


def _explained(error: Exception) -> ClocheError:
    if known := error if isinstance(error, ClocheError) else explain_os_error(error):
        return known
    log.error("A call from another node failed", exc_info=error)
    unexpected = ClocheError("The container's node failed unexpectedly. Its log has the cause.", code="internal_error")
    unexpected.status = 500
    return unexpected


def _identity() -> tuple[ssl.SSLContext, str]:
    """Callers trust this one certificate, for as long as the lease lasts, so its dates say nothing."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "cloche node")])
    dates = (datetime.datetime(2000, 1, 1), datetime.datetime(9999, 1, 1))
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *dates)
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_3, 0
    with open(syscalls.memfd_create("node-key"), "wb", buffering=0) as file:  # ssl reads keys only from files
        file.write(certificate + private)
        context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
    return context, certificate.decode()
