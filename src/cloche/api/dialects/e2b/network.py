"""Reads E2B's network options. There a sandbox is open unless it is closed; here it has only what is asked for."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from cloche.api.kit.fields import Closed
from cloche.core.errors import Unsupported
from cloche.core.network import NetworkPolicy, Secret, policy_of
from cloche.engine.engine import Engine

_EVERYWHERE = "0.0.0.0/0"
# How the C library, curl, git and Node say that a name or a host cannot be reached.
_NO_NETWORK = re.compile(
    "Could not resolve host|failure in name resolution|Name or service not known|Network is unreachable"
    "|unable to resolve host|No address associated with hostname|EAI_AGAIN|ENOTFOUND"
)


class _Transform(Closed):
    headers: dict[str, str] = Field(default_factory=dict, repr=False)


class _Rule(Closed):
    transform: _Transform | None = None


class NetworkOptions(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    allow_out: list[str] | None = None
    deny_out: list[str] | None = None
    rules: dict[str, list[_Rule]] | None = None
    allow_public_traffic: bool | None = None
    mask_request_host: str | None = None
    """These two concern public ports, of which there are none."""


class NetworkUpdate(NetworkOptions):
    allow_internet_access: bool | None = Field(None, alias="allow_internet_access")


def sealed_remark(engine: Engine, tenant: str, sandbox_id: str, failure: str) -> list[str]:
    """What to tell of code that failed with these words, if it expected E2B's open network."""
    if not _NO_NETWORK.search(failure) or engine.containers.get(tenant, sandbox_id).network:
        return []
    return [
        "This sandbox has no network, whatever allow_internet_access says. An operator can list hosts in "
        'network_allow, and a sandbox can then ask for them with network={"allow_out": [...]}.'
    ]


def read_network(options: NetworkOptions | None, is_open: bool | None, operators: Sequence[str]) -> NetworkPolicy:
    """To ask for the internet is to ask for all the hosts that the operator allows.

    Some SDKs ask unbidden. So where the operator allows none, the sandbox is made all the same, and is sealed.
    """
    options = options or NetworkOptions()
    if lacking := [name for name, value in (options.model_extra or {}).items() if value]:
        raise Unsupported(f"The network option {lacking[0][:80]} is not supported. Leave that option out.")
    named, denied = options.allow_out or [], options.deny_out or []
    if _EVERYWHERE in named or (is_open and operators and not named and _EVERYWHERE not in denied):
        if not operators:
            raise Unsupported("Internet access is not supported until an operator lists hosts in network_allow.")
        if denied and not named:  # what is allowed beats what is denied, so only here would these count
            raise Unsupported("Addresses cannot be denied one by one. List host names in allow_out instead.")
        named = [*operators, *(host for host in named if host != _EVERYWHERE)]
    headers = [
        (Secret(host, name, "header"), value)
        for host, rules in (options.rules or {}).items()
        for rule in rules
        for name, value in (rule.transform.headers if rule.transform else {}).items()
    ]
    if any("${e2b." in value for _, value in headers):
        raise Unsupported("Stored secrets and identity tokens are not supported. Put the value itself in the header.")
    return policy_of(named, headers, "network")
