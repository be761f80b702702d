"""The image's seccomp profile, against what cloche and its sandboxes call."""

import json
from pathlib import Path

from cloche.linux import syscalls
from cloche.sandbox.confine import seccomp

PROFILE = json.loads((Path(__file__).parents[2] / "deploy/profiles/seccomp.json").read_text())
ALLOWED = {name for rule in PROFILE["syscalls"] for name in rule["names"]}


def test_it_allows_what_a_sandbox_may_call_and_what_builds_one():
    needed = {*" ".join([*seccomp.ALLOWED.values(), seccomp.ALLOWED_IN_A_CGROUP]).split(), *syscalls._NUMBERS}
    assert needed - ALLOWED == set()


def test_of_what_a_sandbox_is_denied_it_allows_only_namespaces_and_mounts():
    denied = {name for kind, names in seccomp.DENIED.items() for name in names.split() if kind != "namespaces"}
    assert PROFILE["defaultAction"] == "SCMP_ACT_ERRNO"
    mounts = {"mount", "mount_setattr", "move_mount", "open_tree", "pivot_root", "umount2"}
    assert denied & ALLOWED == mounts | {"sethostname"}
