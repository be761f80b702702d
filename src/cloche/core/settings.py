"""Settings, from arguments, then `CLOCHE_*` variables, then `cloche.toml`, then the defaults here."""

import dataclasses
import difflib
import math
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, get_args, get_origin

import platformdirs

from cloche.core.containers import DEFAULT_TENANT, Limits
from cloche.core.errors import InvalidInput
from cloche.core.network import normal_pattern
from cloche.core.policy import Policy
from cloche.core.retention import DAY_S, DEFAULT_DAYS, Keep, Term
from cloche.core.sharing import DatabaseSettings, DatasetSettings, HostRules, SkillSettings, check_name, pins_in
from cloche.core.sizes import GIB, MIB, parse_size

_SIZE_SUFFIXES = ("_bytes", "_limit")
_MAY_BE_ZERO = {"profile_rows", "pool_size", "node_port"}
_SWITCHES = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


class Isolation(StrEnum):
    JAIL = "jail"
    GVISOR = "gvisor"
    MICROVM = "microvm"


class Manner(StrEnum):
    """How a model asks for code to be run."""

    TOOLS = "tools"
    FENCES = "fences"


class Provider(StrEnum):
    """`openai` is any server that speaks Chat Completions."""

    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    MISTRAL = "mistral"
    AZURE = "azure"
    EMBEDDED = "embedded"


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """One `[models.NAME]` table."""

    provider: Provider = Provider.OPENAI
    url: str | None = None
    model: str | None = None
    key_env: str | None = None
    manner: Manner = Manner.TOOLS
    context_tokens: int | None = None
    vision: bool | None = None
    api_version: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    home: Path = field(default_factory=lambda: platformdirs.user_data_path("cloche"))
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("cloche"))
    api_key: str | None = field(default=None, repr=False)

    model: str | None = None
    model_url: str | None = None
    model_key: str | None = field(default=None, repr=False)
    model_manner: Manner = Manner.TOOLS
    model_context_tokens: int | None = None
    model_vision: bool | None = None
    model_threads: int | None = None
    models: Mapping[str, ModelSettings] = field(default_factory=dict)

    isolation: Isolation = Isolation.JAIL
    kvm: bool = False
    vm_kernel: Path | None = None
    pool_size: int = 4
    memory_limit: int = 4 * GIB
    disk_limit: int = 2 * GIB
    cpus: float = 2
    max_processes: int = 256
    timeout_s: float = 220
    max_output_bytes: int = MIB
    max_request_bytes: int = 32 * MIB
    package_index: str | None = field(default=None, repr=False)
    """The URL of a simple index, from which `pip install` in a sandbox may get wheels."""
    stop_grace_s: float = 10
    console_hosts: str = ""
    """Names, apart from `localhost` and addresses, under which browsers may open the console. Commas part them."""
    public_url: str | None = None
    """Where browsers reach this server. It starts the links that open with no key."""
    link_lifetime_s: float = 7 * DAY_S
    librechat_public_key_file: Path | None = None
    librechat_tenant: str = DEFAULT_TENANT

    sso_issuer: str | None = None
    sso_client_id: str | None = None
    sso_client_secret: str | None = field(default=None, repr=False)
    sso_scopes: str = "openid email profile"
    sso_user_claim: str = "email"
    sso_tenant_claim: str | None = None
    sso_tenants: str = ""
    """`VALUE=TENANT`, for values of the tenant's claim. Commas part them, as they do the roles."""
    sso_role_claim: str = "groups"
    sso_user_roles: str = ""
    sso_admin_roles: str = ""
    sso_operator_roles: str = ""
    sso_sign_in_s: float = 12 * 3600
    sso_key_days: float = 30

    idle_timeout_s: float = 1800
    session_lifetime_s: float = 3600
    retention_days: float | None = None
    audit_retention_days: float = 365
    snapshot_delay_s: float = 2.5
    function_timeout_s: float = 270
    memory_reserve_bytes: int | None = None
    max_running: int | None = None
    queue_wait_s: float = 10

    database_url: str | None = field(default=None, repr=False)
    blob_url: str | None = field(default=None, repr=False)
    survive_power_loss: bool = True
    database_connections: int = 8
    lease_s: float = 15
    node_host: str | None = None
    node_port: int = 0

    datasets: Mapping[str, DatasetSettings] = field(default_factory=dict)
    databases: Mapping[str, DatabaseSettings] = field(default_factory=dict)
    skills: Mapping[str, SkillSettings] = field(default_factory=dict)
    network_private: Mapping[str, str] = field(default_factory=dict)
    network_rules: Mapping[str, HostRules] = field(default_factory=dict)
    network_ca_file: Path | None = None

    policy: Policy = field(default_factory=Policy)
    tenants: Mapping[str, Policy] = field(default_factory=dict)

    @property
    def limits(self) -> Limits:
        return Limits(
            memory_bytes=self.memory_limit,
            disk_bytes=self.disk_limit,
            cpus=self.cpus,
            max_processes=self.max_processes,
            timeout_s=self.timeout_s,
            max_output_bytes=self.max_output_bytes,
        )

    def keep(self, term: Term = Term.ORDINARY) -> Keep:
        """What this process promises for a new record."""
        if term is Term.SESSION:
            return Keep(term, min(self.idle_timeout_s, self.session_lifetime_s))
        if term is Term.ATTACHED or (term is Term.LASTING and self.retention_days is None):
            return Keep(term)
        return Keep(term, (self.retention_days or DEFAULT_DAYS) * DAY_S)

    def policy_of(self, tenant: str) -> Policy:
        return self.tenants.get(tenant, self.policy)


def _kinds(record: type) -> dict[str, Any]:
    return {
        f.name: f.type for f in dataclasses.fields(record) if get_origin(f.type) is not Mapping and f.type is not Policy
    }


_POLICY_KINDS = _kinds(Policy)
_KINDS = _kinds(Settings) | _POLICY_KINDS


def load_settings(config: Path | None = None, environ: Mapping[str, str] = os.environ, **given: object) -> Settings:
    """`cloche.toml` is read from `config` or the home folder, never from the working directory."""
    values = {
        name: _convert(name, environ[variable], kind, variable)
        for name, kind in _KINDS.items()
        if environ.get(variable := f"CLOCHE_{name.upper()}")
    }
    values |= _read_table({name: value for name, value in given.items() if value is not None}, _KINDS, "the arguments")
    path = config or values.get("home", Settings().home) / "cloche.toml"
    document = _read_toml(path) if config or os.path.exists(path) else {}
    models = _read_tables(document.pop("models", {}), _kinds(ModelSettings), f"{path}: models")
    tenants = _read_tables(document.pop("tenants", {}), _POLICY_KINDS, f"{path}: tenants")
    values |= _read_sharing(document, path)
    values = _read_table(document, _KINDS, str(path)) | values
    policy = Policy(**{name: values.pop(name) for name in _POLICY_KINDS if name in values})
    return Settings(
        **values,
        policy=policy,
        models={name: ModelSettings(**table) for name, table in models.items()},
        tenants={name: dataclasses.replace(policy, **table) for name, table in tenants.items()},
    )


def _read_sharing(document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Takes the tables that say what code may reach out of the document."""

    def records(name: str, record: type, checked: Callable[[str, str], str], required: str = "") -> dict[str, Any]:
        tables = _read_tables(document.pop(name, {}), _kinds(record), f"{path}: {name}")
        if lacking := [key for key, table in tables.items() if required and not table.get(required)]:
            raise InvalidInput(f"[{name}.{lacking[0]}] in {path} needs {required}.", param=required)
        return {checked(key, name): record(**table) for key, table in tables.items()}

    return {
        "datasets": records("datasets", DatasetSettings, check_name, "path"),
        "databases": records("databases", DatabaseSettings, check_name, "url_env"),
        "skills": records("skills", SkillSettings, check_name, "path"),
        "network_rules": records("network_rules", HostRules, normal_pattern),
        "network_private": pins_in(document.pop("network_private", {})),
    }


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}.") from None


def _read_tables(tables: object, kinds: Mapping[str, Any], where: str) -> dict[str, dict[str, Any]]:
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InvalidInput(f"{where} must hold one table for each name, such as [models.fast] or [tenants.acme].")
    return {name: _read_table(table, kinds, f"{where}.{name}") for name, table in tables.items()}


def _read_table(table: Mapping[str, object], kinds: Mapping[str, Any], where: str) -> dict[str, Any]:
    for name in table.keys() - kinds.keys():
        close = difflib.get_close_matches(name, kinds, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The settings are: {', '.join(sorted(kinds))}."
        raise InvalidInput(f"Unknown setting {name} in {where}. {hint}", param=name)
    return {name: _convert(name, value, kinds[name], f"{name} in {where}") for name, value in table.items()}


def _convert(name: str, value: object, kind: Any, label: str) -> Any:
    if get_origin(kind) is tuple:  # a list, or a text with commas
        items = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
        return tuple(_convert(name, item, get_args(kind)[0], label) for item in items)
    text, kind = str(value), next(iter(get_args(kind)), kind)
    try:
        if kind in (int, float):
            return _number(name, text, kind)
        if kind is Path:
            return Path(text).expanduser().absolute()
        if name == "public_url" and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", text):
            raise ValueError("write an address such as https://cloche.example.com")
        if kind is str:
            return text
        choices = _SWITCHES if kind is bool else {member.value: member for member in kind}
        if text.lower() not in choices:
            raise ValueError(f"choose one of {', '.join(choices)}")
        return choices[text.lower()]
    except ValueError as error:
        raise InvalidInput(f"{label} is {text!r}: {error}.", param=name) from None


def _number(name: str, text: str, kind: type[int] | type[float]) -> float:
    if name.endswith(_SIZE_SUFFIXES):
        value: float = parse_size(text)
    else:
        try:
            value = kind(text)
        except ValueError:
            raise ValueError("write a whole number" if kind is int else "write a number") from None
    if not 0 <= value < math.inf or (value == 0 and name not in _MAY_BE_ZERO):
        raise ValueError("it must be above zero")
    return value
