"""The frame reader, against anything that a guest could write."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.protocol.frames import HEADER, MAX_MESSAGE_BYTES, encode
from cloche.sandbox.wire import BadFrame, FrameReader, Loading


def read_all(pieces):
    reader, frames = FrameReader(), []
    for piece in pieces:
        reader.feed(piece)
        while frame := reader.take():
            frames.append(frame)
    return frames


@given(st.lists(st.tuples(st.text(), st.binary())), st.integers(1, 50))
def test_frames_arrive_whole_however_the_bytes_are_split(frames, size):
    data = b"".join(encode({"type": "loading", "name": name}, len(payload)) + payload for name, payload in frames)
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    assert read_all(pieces) == [(Loading(name), payload) for name, payload in frames]


@given(st.binary())
def test_any_body_is_one_message_or_a_bad_frame(body):
    with contextlib.suppress(BadFrame):
        assert len(read_all([HEADER.pack(len(body), 0) + body])) == 1


@pytest.mark.parametrize(
    "data",
    [
        HEADER.pack(MAX_MESSAGE_BYTES + 1, 0),
        HEADER.pack(2, 2**31),
        encode({"type": "unheard of"}),
        encode({"type": "done", "serial": "1", "duration_ms": 1}),
        encode({"type": "done", "serial": 1, "duration_ms": -1}),
        encode({"type": "display", "data": {"image/png": 5}}),
        HEADER.pack(100_020, 0) + b'{"type":"part","x": ' + b"[" * 100_000,
    ],
    ids=range(7),
)
def test_oversized_or_ill_typed_frames_are_refused(data):
    with pytest.raises(BadFrame):
        read_all([data])
