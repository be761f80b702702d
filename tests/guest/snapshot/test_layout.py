"""The format, which is plain bytes and so can be tried outside a sandbox."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.guest.snapshot import layout
from cloche.guest.snapshot.layout import LARGE_BYTES, Manifest, Reader, Role, Segment


def packed(pieces):
    segments = [Segment([f"v{index}"], Role.VARIABLE, index, []) for index in range(len(pieces))]
    parts = layout.pack(Manifest(segments, [], {"gone": "why"}), [[piece] for piece in pieces])
    return [bytearray().join(part) for part in parts]


@given(st.lists(st.sampled_from([0, 1, 300, LARGE_BYTES - 1, LARGE_BYTES]), max_size=8))
def test_every_piece_comes_back(sizes):
    pieces = [bytes([index]) * size for index, size in enumerate(sizes)]
    reader = Reader(packed(pieces))
    assert [reader.take(segment.piece) for segment in reader.manifest.segments] == pieces
    assert reader.manifest.lost == {"gone": "why"}


def test_large_pieces_past_the_limit_on_parts_share_the_first(monkeypatch):
    monkeypatch.setattr(layout, "MAX_PARTS", 3)
    pieces = [bytes([index]) * (LARGE_BYTES + index) for index in range(5)]
    parts = packed(pieces)
    assert parts[1:] == [pieces[4], pieces[3]]
    reader = Reader(parts)
    assert [reader.take(index) for index in range(5)] == pieces


@given(st.data())
def test_any_damage_to_the_first_part_is_noticed(data):
    [part] = packed([b"abc", b"defg"])
    position = data.draw(st.integers(0, len(part) - 1))
    if data.draw(st.booleans()):
        del part[position:]
    else:
        part[position] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ValueError, match="snapshot"):
        Reader([part])


@pytest.mark.parametrize("damage", [list.clear, list.pop, list.reverse, lambda parts: parts[1].pop()])
def test_missing_and_truncated_parts_are_noticed(damage):
    parts = packed([b"a", bytes(LARGE_BYTES)])
    damage(parts)
    with pytest.raises(ValueError, match="corrupt"):
        Reader(parts)


def test_a_newer_format_asks_for_an_upgrade():
    parts = packed([b"a"])
    parts[0][len(layout.MAGIC)] += 1
    with pytest.raises(ValueError, match="upgrade cloche"):
        Reader(parts)
