"""Signing and checking, with no store."""

import base64
import json
from dataclasses import replace

import msgspec
import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from hypothesis import given
from hypothesis import strategies as st
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from cloche.core.errors import InvalidInput
from cloche.core.policy import GuardLevel
from cloche.core.verdicts import Grounding, Mode
from cloche.guard.signing.receipts import Signer, Unverified, read_keys, verify
from cloche.guard.signing.statement import Record, Statement, Subject, digest_of, statement_of, step_of
from tests.guard.test_quarantine import execution

SIGNER, STRANGER = Signer(b"a" * 32), Signer(b"b" * 32)
RECORD = Record(
    id="rcpt_1",
    issued_at=1.5,
    tenant="acme",
    model="m",
    guard=GuardLevel.STANDARD,
    question_sha256=digest_of("q"),
    answer_sha256=digest_of("a"),
    grounding=Grounding(Mode.GROUNDED, True),
    steps=(step_of(execution(code="print(6 * 7)", stdout="42\n")),),
)
ENVELOPE = SIGNER.sign(statement_of(RECORD))


def check(envelope, keys=(SIGNER.public_key,)):
    return verify(json.dumps(envelope).encode(), keys)[0].predicate


def test_record_comes_back_as_it_was_signed():
    assert check(ENVELOPE) == RECORD


def test_the_reference_implementation_of_dsse_accepts_it():
    key = SSlibKey.from_crypto(load_pem_public_key(SIGNER.public_key.pem.encode()), SIGNER.public_key.id)
    envelope = Envelope.from_dict(json.loads(json.dumps(ENVELOPE)))
    assert list(envelope.verify([key], 1)) == [SIGNER.public_key.id]
    statement = json.loads(envelope.payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": "answer", "digest": {"sha256": digest_of("a")}}]


@given(st.integers(0, 10**6), st.integers(0, 7))
def test_any_flipped_bit_is_caught(position, bit):
    payload = bytearray(base64.b64decode(ENVELOPE["payload"]))
    payload[position % len(payload)] ^= 1 << bit
    with pytest.raises(Unverified, match="changed after it was signed"):
        check(ENVELOPE | {"payload": base64.b64encode(payload).decode()})


@pytest.mark.parametrize(
    "change", [{"payloadType": "text/plain"}, {"signatures": []}, {"signatures": [{"sig": "!"}]}, {"payload": None}]
)
def test_broken_envelope_is_unverified(change):
    with pytest.raises(Unverified):
        check(ENVELOPE | change)


def test_key_never_comes_from_the_receipt():
    forged = STRANGER.sign(statement_of(RECORD)) | {"key": STRANGER.public_key.pem}
    with pytest.raises(Unverified, match="no key that is trusted"):
        check(forged)
    forged["signatures"][0]["keyid"] = SIGNER.public_key.id
    with pytest.raises(Unverified, match="does not match"):
        check(forged)


def test_subjects_must_be_the_records_own_hashes():
    statement = Statement(subject=(Subject("answer", {"sha256": digest_of("b")}),), predicate=RECORD)
    with pytest.raises(Unverified, match="subjects"):
        check(SIGNER.sign(statement))


def test_lone_surrogate_does_not_stop_a_receipt():
    record = replace(RECORD, steps=(step_of(execution(code="'\udc80'", stdout="\udc80")),))
    assert check(SIGNER.sign(statement_of(record))).steps[0].code == "'\\udc80'"


def test_keys_are_read_as_pem_or_json_and_their_ids_are_computed():
    keys = [SIGNER.public_key, STRANGER.public_key]
    assert read_keys("".join(key.pem for key in keys).encode()) == keys
    assert read_keys(msgspec.json.encode({"data": [replace(key, id="claimed") for key in keys]})) == keys
    assert read_keys(msgspec.json.encode(keys[0])) == keys[:1]
    for content in (b"", b"{}", b'{"data": []}', b"\xff"):
        with pytest.raises(InvalidInput, match="no Ed25519 public key"):
            read_keys(content)
