"""The fix for Ubuntu's restriction, installed into folders of the test's own. No profile reaches the kernel."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cloche.core.errors import IsolationUnavailable
from cloche.core.executions import Cell
from cloche.sandbox.confine import apparmor, doctor
from cloche.sandbox.tiers import open_tier

ROOT = Path(__file__).parents[2]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Its `apparmor_parser` only notes what it was asked, and its `sudo` changes no user."""
    (tmp_path / "profiles/abi").mkdir(parents=True)
    (tmp_path / "profiles/abi/4.0").touch()
    for name, body in {"apparmor_parser": f'echo "$@" > {tmp_path}/loaded', "sudo": 'exec "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(apparmor, "PROFILES", tmp_path / "profiles")
    monkeypatch.setattr(apparmor, "LAUNCHERS", tmp_path / "launchers")
    return tmp_path


def type_in(monkeypatch, text, *, terminal=True):
    stdin = io.StringIO(text)
    stdin.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stdin", stdin)


@pytest.mark.parametrize(("typed", "terminal"), [("\n", True), ("no\n", True), ("", True), ("y\n", False)])
def test_without_consent_the_profile_is_shown_and_nothing_changes(machine, monkeypatch, capfd, typed, terminal):
    type_in(monkeypatch, typed, terminal=terminal)
    before = set(machine.rglob("*"))
    with pytest.raises(IsolationUnavailable, match="Nothing was changed"):
        apparmor.offer_profile(agreed=False)
    assert "userns," in capfd.readouterr().err
    assert set(machine.rglob("*")) == before


def test_with_consent_sandboxes_start_through_the_launcher_that_the_profile_names(
    machine, monkeypatch, capfd, settings, runtime
):
    type_in(monkeypatch, "y\n")
    apparmor.offer_profile(agreed=False)
    (launcher,), (profile,) = (machine / "launchers").iterdir(), (machine / "profiles").glob("cloche*")
    shown = capfd.readouterr().err
    assert profile.read_text() in shown
    assert launcher.read_text() in shown
    assert f" {launcher} " in profile.read_text()
    assert "python" not in profile.read_text()
    assert launcher.stat().st_mode & 0o777 == 0o750
    assert (machine / "loaded").read_text() == f"--replace {profile}\n"

    launcher.write_text(launcher.read_text().replace("exec ", f"touch {machine}/launched; exec "))
    tier = open_tier(settings, lasting=False)
    try:
        assert tier.start(runtime, settings.limits).run(Cell("6 * 7")).result == "42"
    finally:
        tier.close()
    assert (machine / "launched").exists()


def test_a_profile_that_does_not_load_is_an_error(machine):
    (machine / "apparmor_parser").write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(IsolationUnavailable, match="was not installed"):
        apparmor.offer_profile(agreed=True)


@pytest.mark.parametrize(
    ("restricts", "failure", "profile", "needed"),
    [
        ("1", "Permission denied", "unconfined", True),
        ("1", "", "unconfined", True),  # root
        ("1", "", "cloche-launcher-0123 (unconfined)", False),
        ("1", "No space left on device", "cloche-launcher-0123 (unconfined)", False),
        ("1", "", "cloche-node (enforce)", False),
        ("", "Permission denied", "unconfined", True),  # only root may read the setting
        ("", "", "unconfined", False),
        ("0", "Operation not permitted", "unconfined", False),
        (None, "", "", False),
    ],
)
def test_the_profile_is_offered_only_where_it_would_help(machine, monkeypatch, restricts, failure, profile, needed):
    monkeypatch.setattr(doctor, "_sysctl", {"kernel/apparmor_restrict_unprivileged_userns": restricts}.get)
    monkeypatch.setattr(doctor, "_probe", lambda: (failure, profile))
    assert doctor.needs_profile() is needed


def test_make_runs_check_needs_no_package():
    argv = [sys.executable, "-S", ROOT / "scripts/check_machine.py"]
    done = subprocess.run(argv, env={"PYTHONPATH": ROOT / "src"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
