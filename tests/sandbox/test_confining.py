"""What the tiers share on the host: the keeper's plan, and advice on what the machine lacks."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from cloche.core.errors import IsolationUnavailable
from cloche.core.executions import Cell
from cloche.core.settings import Isolation
from cloche.sandbox.confine import cgroups, doctor
from cloche.sandbox.gvisor import tier as gvisor
from cloche.sandbox.microvm import tier as microvm
from cloche.sandbox.tiers import open_tier
from tests.support.machine import descendants


def test_runtimes_variables_may_be_large_and_are_on_no_command_line(settings, runtime):
    env = {f"V{number}": "hush" * 2048 for number in range(20)}
    tier = open_tier(settings, lasting=False)
    try:
        sandbox = tier.start(replace(runtime, env=env, preload=()), settings.limits)
        assert sandbox.run(Cell("import os; len(os.environ['V19'])")).result == "8192"
        assert not any(b"hush" in line for line in map(command_line, descendants(os.getpid())))
        sandbox.close()
    finally:
        tier.close()


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_controller_that_systemd_withholds_is_named(tmp_path, monkeypatch):
    (tmp_path / "cgroup.controllers").write_text("memory pids\n")
    monkeypatch.setattr(cgroups, "_own_folders", lambda: {"": str(tmp_path)})
    finding = doctor._cgroups()
    assert (finding.ok, "lacks controllers: cpu." in finding.fix) == (False, True)


def test_kvm_that_is_missing_is_named_before_a_disk_is_built(settings, runtime, tmp_path, monkeypatch):
    monkeypatch.setattr(microvm, "_KVM", str(tmp_path / "kvm"))
    tier = open_tier(replace(settings, isolation=Isolation.MICROVM, kvm=True), lasting=False)
    with pytest.raises(IsolationUnavailable, match="unset CLOCHE_KVM"):
        tier.start(runtime, settings.limits)
    tier.close()


@pytest.mark.parametrize(("platforms", "warned"), [("ptrace, kvm", True), ("systrap, ptrace, kvm", False)])
def test_old_gvisor_is_a_warning(tmp_path, monkeypatch, platforms, warned):
    (tmp_path / "runsc").write_text(f"#!/bin/sh\necho {platforms}\n")
    (tmp_path / "runsc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert any("ls -l" in each.detail and not each.required for each in gvisor.diagnose()) is warned
