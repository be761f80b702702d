"""The chart, against a real kube-apiserver on loopback, and the Compose file, against Compose's own parser."""

import json
import os
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

from cloche.core.settings import load_settings
from tests.support.services import Service, free_ports, program

pytestmark = pytest.mark.slow
DEPLOY = Path(__file__).parents[2] / "deploy"
TOKEN = "test-token"
CHANGED = {
    "autoscaling": {"enabled": False},
    "env": {"CLOCHE_MAX_FILE_BYTES": 1_000_000_000, "CLOCHE_MODEL": 'a: "b"'},
    "config": '[tenants.acme]\nmax_file_bytes = "64m"\n',
    "networkPolicy": {"clients": []},
    "seccompProfile": {"type": "Localhost", "localhostProfile": "cloche.json"},
    "appArmorProfile": None,
}


class Etcd(Service):
    def prepare(self):
        self.url, peer = (f"http://127.0.0.1:{port}" for port in free_ports(2))
        self.argv = [program("etcd"), f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        self.argv += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        self.argv += [f"--initial-cluster=default={peer}"]

    def answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/health", trust_env=False, verify=False).is_success
        return False


class ApiServer(Service):
    def __init__(self, etcd):
        self._etcd = etcd

    def prepare(self):
        from cryptography.hazmat.primitives import serialization as pem
        from cryptography.hazmat.primitives.asymmetric import ec

        key = ec.generate_private_key(ec.SECP256R1())
        text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption())
        (self.folder / "accounts.key").write_bytes(text)
        (self.folder / "tokens.csv").write_text(f"{TOKEN},test,1,system:masters\n")
        (port,) = free_ports(1)
        self.url, self.authority = f"https://127.0.0.1:{port}", self.folder / "apiserver.crt"
        self.argv = [program("kube-apiserver"), f"--etcd-servers={self._etcd.url}", f"--secure-port={port}"]
        self.argv += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
        self.argv += ["--cert-dir=.", "--token-auth-file=tokens.csv", "--service-cluster-ip-range=10.0.0.0/24"]
        self.argv += [f"--service-account-{use}-file=accounts.key" for use in ("key", "signing-key")]
        self.argv += [f"--service-account-issuer={self.url}"]

    def client(self):
        trust, headers = ssl.create_default_context(cafile=self.authority), {"authorization": f"Bearer {TOKEN}"}
        return httpx.Client(base_url=self.url, headers=headers, verify=trust, trust_env=False, timeout=60)

    def answers(self):
        with suppress(httpx.TransportError, OSError), self.client() as client:
            return client.get("/readyz").is_success and client.get("/api/v1/namespaces/default").is_success
        return False

    def dry_run(self, thing):
        kind, version = thing["kind"].lower(), thing["apiVersion"]
        plural = kind[:-1] + "ies" if kind.endswith("y") else kind + "s"
        path = f"/{'apis' if '/' in version else 'api'}/{version}/namespaces/default/{plural}"
        with self.client() as client:
            return client.post(path, params={"dryRun": "All", "fieldValidation": "Strict"}, json=thing)


@pytest.fixture(scope="module")
def api_server():
    with Etcd() as etcd, ApiServer(etcd) as running:
        yield running


@pytest.fixture
def helm(tmp_path, api_server):
    def run(*arguments, values=None):
        (tmp_path / "values.json").write_text(json.dumps(values or {}))
        env = {"HOME": str(tmp_path), "HELM_KUBEAPISERVER": api_server.url, "HELM_KUBETOKEN": TOKEN}
        env["HELM_KUBECAFILE"] = str(api_server.authority)
        argv = [program("helm"), *arguments, DEPLOY / "chart", "--values", tmp_path / "values.json"]
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def rendered(helm, values):
    text = helm("template", "cloche", "--kube-version=1.33.0", values=values)
    return {thing["kind"]: thing for thing in yaml.safe_load_all(text) if thing}


@pytest.mark.parametrize(("values", "count"), [({}, 7), (CHANGED, 6)], ids=["default", "changed"])
def test_chart_passes_lint_and_a_dry_run_on_the_server(helm, api_server, values, count):
    helm("lint", "--strict", "--kube-version=1.33.0", values=values)
    helm("install", "cloche", "--dry-run=server", values=values)
    replies = [api_server.dry_run(thing) for thing in rendered(helm, values).values()]
    assert [reply.text for reply in replies if reply.status_code != 201] == []
    assert len(replies) == count


def test_server_would_refuse_the_jails_privilege_without_a_user_namespace(helm, api_server):
    deployment = rendered(helm, {})["Deployment"]
    deployment["spec"]["template"]["spec"]["hostUsers"] = True
    refusal = api_server.dry_run(deployment)
    assert (refusal.status_code, "procMount" in refusal.text) == (422, True)


def test_pod_has_the_shipped_profiles_and_can_do_without_apparmor(helm):
    def context(values):
        return rendered(helm, values)["Deployment"]["spec"]["template"]["spec"]["containers"][0]["securityContext"]

    usual = context({})
    for kind in ("seccompProfile", "appArmorProfile"):
        assert (DEPLOY / "profiles" / Path(usual[kind]["localhostProfile"]).name).is_file()
    assert context(CHANGED)["appArmorProfile"] is None


def test_values_arrive_as_settings(helm, tmp_path):
    things = rendered(helm, CHANGED)
    (container,) = things["Deployment"]["spec"]["template"]["spec"]["containers"]
    (tmp_path / "cloche.toml").write_text(things["ConfigMap"]["data"]["cloche.toml"])
    settings = load_settings(environ={each["name"]: each.get("value") for each in container["env"]}, home=tmp_path)
    assert (settings.model, settings.node_port, settings.policy.max_file_bytes) == ('a: "b"', 8751, 10**9)
    assert settings.policy_of("acme").max_file_bytes == 64 * 2**20
    assert settings.stop_grace_s > settings.timeout_s
    assert [rule["ports"] for rule in things["NetworkPolicy"]["spec"]["ingress"]] == [[{"port": 8751}]]


def test_compose_file_is_valid_and_has_no_default_secret(tmp_path):
    def config(**variables):
        argv = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json"]
        env = {"HOME": str(tmp_path), "PATH": os.defpath, **variables}
        return subprocess.run(argv, env=env, capture_output=True, text=True)

    assert "STORE_PASSWORD" in config(CLOCHE_API_KEY="key").stderr
    node = json.loads(config(CLOCHE_API_KEY="key", STORE_PASSWORD="word").stdout)["services"]["node"]
    assert load_settings(environ=node["environment"], home=tmp_path).database_url.endswith(":word@postgres/cloche")
    assert Path(node["build"]["context"], node["build"]["dockerfile"]).is_file()
    options = dict(option.partition("=")[::2] for option in node["security_opt"])
    assert (DEPLOY / options["seccomp"]).is_file()
    assert f"profile {options['apparmor']} " in (DEPLOY / "profiles" / options["apparmor"]).read_text()
