"""A TCP relay on loopback that a test can cut, to put a fault between a node and one of its own services."""

import socket
import threading
from contextlib import suppress


class Cable:
    """A request for which `cut_after(bytes)` is true is delivered and answered, but the answer is lost."""

    def __init__(self, port):
        self._to, self._links, self.is_cut, self.cut_after = port, set(), False, None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        _hang_up(self._listener)
        self._listener.close()

    def cut(self):
        self.is_cut = True
        _hang_up(*list(self._links))

    def mend(self):
        self.is_cut = False

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._join, args=(self._listener.accept()[0],), daemon=True).start()

    def _join(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._to)) as far:
            self._links.add(near)
            if not self.is_cut:
                deaf = threading.Event()
                threading.Thread(target=self._carry, args=(far, near, deaf), daemon=True).start()
                self._carry(near, far, deaf)
        self._links.discard(near)

    def _carry(self, source, sink, deaf):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(65536)) and not deaf.is_set():
                if self.cut_after and self.cut_after(data):
                    deaf.set()
                sink.sendall(data)
        _hang_up(source, sink)


def _hang_up(*links):
    for link in links:
        with suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)
