"""Where a server listens. Bound before the slow part of a start, so that a mistake is reported at once."""

import errno
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cloche.core.errors import Conflict, InvalidInput


@dataclass(frozen=True)
class Tls:
    certificate: Path
    key: Path | None

    @classmethod
    def checked(cls, certificate: Path, key: Path | None) -> Self:
        try:
            # The empty password fails on an encrypted key, where OpenSSL would wait at a prompt.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except ssl.SSLError as error:
            mismatch = error.reason == "KEY_VALUES_MISMATCH"
            cause = "the key is not this certificate's" if mismatch else "both must be PEM, and the key unencrypted"
            raise InvalidInput(f"Cannot serve TLS with --tls-cert {certificate} and --tls-key: {cause}.") from None
        return cls(certificate, key)


class Address:
    """A bound socket that refuses connections until `listen`."""

    def __init__(self, host: str, port: int, tls: Tls | None = None) -> None:
        self.tls = tls
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError):
            raise InvalidInput(f"{host!r} is not an address or a known name. Try --host 127.0.0.1.") from None
        family, kind, protocol, _, where = min(found, key=lambda each: each[0] != socket.AF_INET)
        self._host, self.port = f"[{host}]" if ":" in host else host, port
        self.socket = socket.socket(family, kind, protocol)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            self.socket.bind(where)
        except OSError as error:
            self.socket.close()
            raise self._explain(error) from None
        self.port = self.socket.getsockname()[1]

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self._host}:{self.port}"

    def listen(self) -> None:
        try:
            self.socket.listen()
        except OSError as error:
            raise self._explain(error) from None

    def _explain(self, error: OSError) -> Exception:
        if error.errno == errno.EADDRINUSE:
            return Conflict(
                f"Port {self.port} is already in use. Stop what is using it, or choose another with --port."
            )
        return InvalidInput(f"Cannot listen on {self.url}: {error.strerror}. Choose another --host or --port.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
