"""Real PostgreSQL, PgBouncer and S3 (SeaweedFS) servers on loopback, and the `shared` fixture: a cluster's settings."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.support.server import eventually

# Static, so that the SDK never looks for a role, a profile or a metadata service.
AWS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
BUCKET = "cloche"
_names = (f"test{number}" for number in itertools.count())


def program(name):
    """From the PATH, Debian's PostgreSQL folder, or where .ci/run installs the rest."""
    tools = Path(__file__).parents[2] / ".tools"
    folders = [tools / f"{prefix}/bin" for prefix in ("ollama", "services", "node")]
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    found = shutil.which(name, path=os.pathsep.join([*map(str, reversed(folders)), os.environ["PATH"], "/usr/sbin"]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see .ci/run")
    return found


def free_ports(count):
    """Below the range that outgoing connections use, so that a port is still free when its server restarts."""
    with ExitStack() as held:
        ports = []
        while len(ports) < count:
            probe, port = held.enter_context(socket.socket()), 10_000 + int.from_bytes(os.urandom(2)) % 20_000
            with suppress(OSError):
                probe.bind(("127.0.0.1", port))
                ports.append(port)
        return ports


class Service:
    """A program with a folder of its own, which can be stopped and started again on the same ports."""

    stop_signal, last_signal, user, process = signal.SIGINT, signal.SIGKILL, None, None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="cloche-service-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(self.last_signal)
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            options = {"cwd": self.folder, "env": {"HOME": str(self.folder), **AWS}, "user": self.user}
            self.process = subprocess.Popen(self.argv, stdout=log, stderr=log, **options)
        eventually(self._is_ready, 180)

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        return self.answers()

    def stop(self, how=None):
        if self.process and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            self.process.kill()
            self.process.wait()


class PostgreSQL(Service):
    last_signal = signal.SIGQUIT  # at once, but with its children and its shared memory

    def prepare(self):
        if os.geteuid() == 0:  # it refuses to run as root
            self.user = pwd.getpwnam("nobody").pw_uid
            os.chown(self.folder, self.user, -1)
        (self.port,) = free_ports(1)
        initdb = [program("initdb"), "-D", "data", "-U", "cloche", "-A", "trust", "-E", "utf8", "--no-locale", "-N"]
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)
        self.argv = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def url(self, database, port=None):
        return f"postgresql://cloche@127.0.0.1:{port or self.port}/{database}"

    def connect(self, url=None):
        import psycopg

        return psycopg.connect(url or self.url("postgres"), autocommit=True)

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError), self.connect():
            return True
        return False

    def new_database(self):
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {(name := next(_names))}")
        return self.url(name)


class PgBouncer(Service):
    """In transaction mode, with three sessions that its clients get by turns."""

    def __init__(self, postgresql):
        self._postgresql, self.user = postgresql, postgresql.user

    def prepare(self):
        (self.port,) = free_ports(1)
        self.folder.chmod(0o755)
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgresql.port} user=cloche\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        self.argv = [program("pgbouncer"), "pooler.ini"]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def through(self, url):
        return self._postgresql.url(url.rpartition("/")[2], self.port)


class S3(Service):
    def prepare(self):
        parts = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(parts))
        self.endpoint = f"http://127.0.0.1:{ports[0]}"
        self.argv = [program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        self.argv += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256"]
        self.argv += ["-volume.max=20", "-volume.preStopSeconds=0", "-volume.minFreeSpace=100MiB"]
        self.argv += ["-s3", "-s3.port.iceberg=0"]
        self.argv += [f"-{part}.localSocket={self.folder}/{part}.sock" for part in ("s3", "filer")]
        self.argv += [f"{part}={port}" for part, port in zip(parts, ports, strict=True)]

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client("s3", endpoint_url=self.endpoint, config=Config(retries={"total_max_attempts": 1}))

    def answers(self):
        from botocore.exceptions import BotoCoreError, ClientError

        with suppress(OSError, BotoCoreError, ClientError):
            socket.create_connection(("127.0.0.1", int(self.endpoint.rpartition(":")[2]))).close()
            with closing(self.client()) as client:
                with suppress(ClientError):  # it is there from an earlier start
                    client.create_bucket(Bucket=BUCKET)
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
                return client.get_object(Bucket=BUCKET, Key="ready")["Body"].read() == b"ready"
        return False

    def new_prefix(self):
        return f"s3://{BUCKET}/{next(_names)}?endpoint={self.endpoint}"


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as running:
        yield running


@pytest.fixture(scope="session")
def s3():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in AWS.items():
            patch.setenv(name, value)
        with S3() as running:
            yield running


@pytest.fixture
def shared(postgresql, s3):
    """An empty database and an empty prefix, as settings."""
    return {"database_url": postgresql.new_database(), "blob_url": s3.new_prefix()}
