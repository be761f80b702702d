"""Signs and checks receipts: in-toto statements in DSSE envelopes, under Ed25519."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from cloche.core.errors import InvalidInput
from cloche.guard.signing.statement import PREDICATE_TYPE, Statement, subjects_of

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MAX_SIGNATURES = 16


class Unverified(InvalidInput):
    """The receipt is not one that a trusted key signed."""

    code = "receipt_unverified"


@dataclass(frozen=True, kw_only=True)
class PublicKey:
    """`id` is the SHA-256 of the raw key. A retired key signs nothing more, but still checks what it signed."""

    id: str
    algorithm: str = "ed25519"
    pem: str
    created_at: float = 0
    retired_at: float | None = None


class _Signature(msgspec.Struct):
    sig: str
    keyid: str = ""


class _Envelope(msgspec.Struct, rename="camel"):
    payload_type: str
    payload: str
    signatures: Annotated[list[_Signature], msgspec.Meta(min_length=1, max_length=_MAX_SIGNATURES)]


class _KeyList(msgspec.Struct):
    data: list[PublicKey]


class Signer:
    def __init__(self, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.public_key = _described(self._key.public_key())

    def sign(self, statement: Statement) -> dict[str, Any]:
        payload = msgspec.json.encode(_encodable(msgspec.to_builtins(statement)))
        signature = base64.b64encode(self._key.sign(_signed_bytes(PAYLOAD_TYPE, payload))).decode()
        return {
            "payloadType": PAYLOAD_TYPE,
            "payload": base64.b64encode(payload).decode(),
            "signatures": [{"keyid": self.public_key.id, "sig": signature}],
        }


def verify(receipt: bytes, keys: Iterable[PublicKey]) -> tuple[Statement, PublicKey]:
    """The statement, and the key that signed it. Nothing in the payload is read before its signature holds."""
    try:
        envelope = msgspec.json.decode(receipt, type=_Envelope)
        payload = _decoded(envelope.payload)
        signatures = [_decoded(signature.sig) for signature in envelope.signatures]
    except (ValueError, RecursionError) as error:
        raise Unverified(f"This is not a whole receipt ({error}). Save it again from /v1/receipts/ID.") from None
    trusted = {key.id: key for key in keys}
    named = [(trusted.get(one.keyid), raw) for one, raw in zip(envelope.signatures, signatures, strict=True)]
    if not any(key for key, _ in named):
        raise Unverified(
            "The receipt names no key that is trusted here. Get the issuer's from /v1/receipt_keys, and pass --key.",
            code="receipt_key_unknown",
        )
    for key, signature in named:
        if key and _holds(key, signature, _signed_bytes(envelope.payload_type, payload)):
            return _statement(envelope.payload_type, payload), key
    raise Unverified("The signature does not match: the receipt was changed after it was signed.")


def read_keys(content: bytes) -> list[PublicKey]:
    """Public keys in PEM, or as /v1/receipt_keys lists them. An id is computed, never believed."""
    try:
        if content.lstrip().startswith(b"{"):
            listed = msgspec.json.decode(content, type=_KeyList).data if b'"data"' in content else None
            pems = [key.pem for key in listed or [msgspec.json.decode(content, type=PublicKey)]]
        else:
            pems = ["-----BEGIN" + block for block in content.decode().split("-----BEGIN")[1:] or [""]]
        return [_described(_loaded(pem)) for pem in pems]
    except (ValueError, UnsupportedAlgorithm, RecursionError):
        raise InvalidInput(
            "The key file holds no Ed25519 public key. Give it PEM, or the reply of /v1/receipt_keys.", param="key"
        ) from None


def _statement(payload_type: str, payload: bytes) -> Statement:
    try:
        statement = msgspec.json.decode(payload, type=Statement)
    except ValueError:
        statement = None
    if statement is None or (payload_type, statement.predicate_type) != (PAYLOAD_TYPE, PREDICATE_TYPE):
        raise Unverified("The signature holds, but this version cannot read what was signed. Upgrade cloche.")
    if statement.subject != subjects_of(statement.predicate):
        raise Unverified("The signature holds, but the receipt's subjects are not the hashes in its record.")
    return statement


def _signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _holds(key: PublicKey, signature: bytes, message: bytes) -> bool:
    try:
        _loaded(key.pem).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def _loaded(pem: str) -> Ed25519PublicKey:
    key = serialization.load_pem_public_key(pem.encode())
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("not an Ed25519 key")
    return key


def _described(key: Ed25519PublicKey) -> PublicKey:
    pem = key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return PublicKey(id=hashlib.sha256(key.public_bytes_raw()).hexdigest(), pem=pem.decode())


def _decoded(text: str) -> bytes:
    """DSSE allows either base64 alphabet."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)


def _encodable(value: Any) -> Any:
    """JSON has no room for a lone surrogate, which a file's name or a cell's code may hold."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {name: _encodable(item) for name, item in value.items()}
    return [_encodable(item) for item in value] if isinstance(value, list | tuple) else value
