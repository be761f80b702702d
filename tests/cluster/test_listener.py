import ssl
import threading
from contextlib import closing

import pytest

from cloche.cluster.calls import Call, Reply
from cloche.cluster.listener import Listener
from cloche.cluster.peers import _connect


def test_listener_outlives_a_moment_without_threads(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    with closing(Listener("127.0.0.1", 0, lambda call, _: Reply(value=call.arguments["container_id"]))) as listener:
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", refuse)
            with pytest.raises((ConnectionError, ssl.SSLError)):
                _connect(listener.contact)
        with closing(_connect(listener.contact)) as connection:
            connection.send(Call("fork", {"tenant": "acme", "container_id": "cntr_1"}))
            assert connection.receive(Reply, None).value == "cntr_1"
