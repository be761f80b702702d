"""The host's end of the daemon's connection, against a peer that breaks the rules."""

import random
import socket

import pytest

from cloche.core.errors import DaemonLost, NotFound
from cloche.protocol.frames import HEADER, encode
from cloche.sandbox.daemon import Daemon


def answered_with(data, pieces=1):
    ours, theirs = socket.socketpair()
    daemon, step = Daemon(ours, slowness=1), -(-len(data) // pieces)
    waiting = [data[start : start + step] for start in range(0, len(data), step)]
    try:
        with theirs:
            return daemon.ask("any", {}, b"", 0, lambda: theirs.sendall(waiting.pop(0)) if waiting else theirs.close())
    finally:
        daemon.close()


@pytest.mark.parametrize("pieces", [1, 2, 7])
def test_answer_is_whole_however_it_arrives(pieces):
    assert answered_with(encode({"id": 0, "value": [1]}, 3) + b"abc", pieces) == (b"[1]", b"abc")


def test_error_is_of_its_kind_and_bounded():
    with pytest.raises(NotFound, match=r"^x{1000}[.]$"):
        answered_with(encode({"id": 0, "errno": 2, "message": "x" * 5000}))


def test_anything_else_costs_the_daemon():
    noise, frames = (
        random.Random(1),
        [HEADER.pack(2**31, 0), encode({"id": 5}), encode({"id": "0"}), encode({"id": 0}, 2**21)],
    )
    frames += [HEADER.pack(size, 0) + noise.randbytes(size) for size in range(20)]
    for frame in frames:
        with pytest.raises(DaemonLost):
            answered_with(frame)
