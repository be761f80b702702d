"""Fuzzes the host's readers of what a guest sends: frames, a relay's packets, and its listings.

python -m fuzz.frames -max_total_time=60
"""

import contextlib
import json

import atheris

with atheris.instrument_imports(include=["cloche"]):
    from cloche.protocol.frames import encode
    from cloche.protocol.packets import PacketReader, Tag, pack
    from cloche.sandbox.capture import Capture
    from cloche.sandbox.relayed.workspace import read_listing
    from cloche.sandbox.wire import BadFrame, Displayed, Done, FrameReader

from fuzz.sniffer import fuzz

ERROR = {"name": "E", "message": "m", "traceback": "t"}
FRAMES = [
    encode({"type": "done", "serial": 1, "duration_ms": 1.5, "result": "é", "error": ERROR, "names": ["a"]}),
    encode({"type": "display", "data": {"text/plain": "x"}}) + encode({"type": "chunk"}, 3) + b"abc",
    encode({"type": "saved", "serial": 1, "names": [], "lost": {"a": "b"}, "variables": []}),
]
LISTING = json.dumps([["64", "folder", 493, 0, 0, "", None], ["642f61", "file", 420, 1, 2, "", [1, 2, 3, 4]]]).encode()


def frames_in(pieces):
    reader, found = FrameReader(), []
    with contextlib.suppress(BadFrame):
        for piece in pieces:
            reader.feed(piece)
            while frame := reader.take():
                found.append(frame)
    return found


def one_input(data):
    whole = frames_in([data])
    if whole != frames_in([data[: len(data) // 3], data[len(data) // 3 :]]):
        raise AssertionError("the frames depend on how the bytes were split")
    capture = Capture(64)
    for message, payload in whole:
        capture.write("stdout", payload)
        if isinstance(message, Displayed):
            capture.display(message.data)
        elif isinstance(message, Done):
            capture.result(message.result or "")
    with contextlib.suppress(ValueError):
        PacketReader().feed(data)
    with contextlib.suppress(OSError):
        for entry in read_listing(data, True).entries:
            if {b"", b".", b".."} & set(entry.path.split(b"/")):
                raise AssertionError(f"{entry.path} leaves the workspace")


if __name__ == "__main__":
    fuzz(one_input, [*FRAMES, LISTING, pack(Tag.REPLY, b"{}")])
