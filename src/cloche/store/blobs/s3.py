"""The storage of a cluster: objects in an S3 bucket, under `PREFIX/tenant/name`."""

import io
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import parse_qsl, urlsplit

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from urllib3.exceptions import HTTPError

from cloche.core.errors import InvalidInput, Unavailable
from cloche.core.sizes import KIB, MIB
from cloche.store.blobs.disk import key_of
from cloche.store.blobs.seekable import Seekable

_FORM = "Write s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION; all but the bucket is optional."
_TRUSTED_FOR_S = 1.0
_IN_PARTS_FROM_BYTES = 64 * MIB
_CONNECTIONS = 64
# By how the cause begins. The reply to a HEAD has no body, and so only a status.
_ADVICE = {
    ("404", "NoSuchBucket"): "Create the bucket that CLOCHE_BLOB_URL names.",
    ("403", "Access", "InvalidAccess", "Signature", "NoCredentials", "ExpiredToken", "InvalidToken"): (
        "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the role; the bucket's policy; and this machine's clock."
    ),
    ("RequestTimeTooSkewed",): "Set this machine's clock.",
    ("",): "Try again shortly, or check CLOCHE_BLOB_URL.",
}


class S3Storage:
    """Credentials come from wherever AWS's SDK finds them, never from the URL."""

    width = 16

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query, keep_blank_values=True))
            if not parts.netloc or options.keys() - {"endpoint", "region"}:
                raise ValueError
            if "@" in parts.netloc:
                raise InvalidInput(
                    "Take the key out of CLOCHE_BLOB_URL; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            self._bucket, self._prefix = parts.netloc, parts.path.strip("/")
            session = boto3.Session(region_name=options.get("region"))
            self._client = _client(session, options.get("endpoint"), attempts=3, timeout_s=60)
            # A cell waits for the probe, so that must fail quickly.
            self._hasty = _client(session, options.get("endpoint"), attempts=1, timeout_s=10)
        except ValueError:
            raise InvalidInput(f"CLOCHE_BLOB_URL is malformed. {_FORM}") from None
        except BotoCoreError as error:
            raise InvalidInput(f"The AWS settings for CLOCHE_BLOB_URL cannot be used: {error}") from None
        self._answered_at = -_TRUSTED_FOR_S

    def _place(self, tenant: str, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._prefix}/{key_of(tenant, name)}".lstrip("/")}

    def put(self, tenant: str, name: str, source: Path) -> None:
        with self._explained(), source.open("rb") as content:
            if os.fstat(content.fileno()).st_size < _IN_PARTS_FROM_BYTES:
                self._client.put_object(**self._place(tenant, name), Body=content)
            else:
                # A program's variables are stored as Python exits, when it starts no thread.
                config = TransferConfig(use_threads=threading.main_thread().is_alive())
                self._client.upload_file(str(source), **self._place(tenant, name), Config=config)

    def open(self, tenant: str, name: str) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Object(self, self._place(tenant, name)), 64 * KIB))

    def remove(self, tenant: str, name: str) -> None:
        with self._explained():
            self._client.delete_object(**self._place(tenant, name))

    def settle(self, tenants: Iterable[str]) -> None:
        """What S3 has acknowledged is durable."""

    def check(self) -> None:
        if time.monotonic() - self._answered_at >= _TRUSTED_FOR_S:
            with self._explained():
                self._hasty.head_bucket(Bucket=self._bucket)
            self._answered_at = time.monotonic()

    def close(self) -> None:
        self._client.close()
        self._hasty.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Only S3's NoSuchKey counts as a lost blob. Any other failure may be temporary."""
        try:
            yield
        except (ClientError, BotoCoreError, Boto3Error, HTTPError) as error:
            # An upload in parts wraps the store's reply in an error of its own.
            reply = next((each.response for each in (error, error.__context__) if isinstance(each, ClientError)), None)
            cause = reply.get("Error", {}).get("Code", "") if reply else type(error).__name__
            if cause == "NoSuchKey":
                raise FileNotFoundError from None
            self._answered_at = -_TRUSTED_FOR_S
            advice = next(advice for causes, advice in _ADVICE.items() if cause.startswith(causes))
            raise Unavailable(f"The blob store is unavailable ({cause}). {advice}") from error


def _client(session: Any, endpoint: str | None, *, attempts: int, timeout_s: float) -> Any:
    config = Config(
        connect_timeout=5,
        read_timeout=timeout_s,
        retries={"mode": "standard", "total_max_attempts": attempts},
        max_pool_connections=_CONNECTIONS,
        tcp_keepalive=True,
        # Not every S3 server knows AWS's newer checksums, and a blob is checked against its name when it is read.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return session.client("s3", endpoint_url=endpoint, config=config)


class _Object(Seekable):
    """Reads an object as a stream. After a seek or a broken connection it asks for the rest."""

    def __init__(self, bucket: S3Storage, place: dict[str, str]) -> None:
        self._bucket, self._place = bucket, place
        self._position = self._streamed_to = 0
        self._stream: Any = None
        with bucket._explained():
            reply = bucket._client.get_object(**place)
        self._stream, self._size = reply["Body"], int(reply["ContentLength"])

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        try:
            data = self._read(len(buffer))
        except Unavailable:
            self._hang_up()
            data = self._read(len(buffer))
        buffer[: len(data)] = data
        self._position = self._streamed_to = self._position + len(data)
        return len(data)

    def _read(self, count: int) -> bytes:
        with self._bucket._explained():
            if self._stream is None or self._streamed_to != self._position:
                self._hang_up()
                self._stream = self._bucket._client.get_object(**self._place, Range=f"bytes={self._position}-")["Body"]
            data: bytes = self._stream.read(count)
        return data

    def _hang_up(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()

    def close(self) -> None:
        self._hang_up()
        super().close()
