"""The macOS profile, under an emulator of `sandbox-exec`. No Mac runs these."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest

import sandbox_exec
from sandbox_tries import listening, refused
from syncmill.system import files
from syncmill.system.sandbox.detect import can_nest
from syncmill.system.sandbox.homes.home import Home
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.sandbox.seatbelt.backend import Seatbelt
from syncmill.system.sandbox.seatbelt.profile import profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulator needs seccomp")


@pytest.fixture
def seatbelt(home):
    sandbox_exec.install(home / "bin")
    return Seatbelt(str(home / "bin/sandbox-exec"))


def test_another_sandbox_is_not_expected_to_start_inside(seatbelt):
    assert not can_nest(seatbelt)


def test_it_keeps_hides_and_closes_what_the_policy_says_whatever_the_names(tmp_path, home, seatbelt):
    odd = tmp_path / 'a "b" (c)'
    for name in ("keys/key", "keys/in/shown/file", "cache/in/checkout/file", "cache/token", ".cli/settings"):
        (odd / name).parent.mkdir(parents=True, exist_ok=True)
        (odd / name).write_text("mine")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        listening(socket.AF_UNIX, f"{folder}/agent"),
        listening(socket.AF_UNIX, f"{folder}/database"),
        listening(socket.AF_INET, ("127.0.0.2", 0)) as not_localhost,
    ):
        forbidden = [
            "open('../keys/key')",
            "open('../cache/token')",
            "os.remove('../cache/token')",
            "open('../cache/in/checkout/file', 'a')",
            "os.rename('../cache/in', '../cache/moved')",
            "open('../.cli/settings', 'a')",
            f"open('{home}/.gitconfig')",
            f"connect(socket.AF_UNIX, '{folder}/agent')",
            f"connect(socket.AF_INET, {not_localhost.getsockname()})",
        ]
        allowed = [
            "open('new', 'w'); open('../cache/new', 'w'); open('../.cli/login.json', 'w')",
            "open('../keys/in/shown/file'); os.listdir('../keys/in')",
            f"connect(socket.AF_UNIX, '{folder}/database')",
            "serve(socket.AF_UNIX, tempfile.mktemp()); serve(socket.AF_INET, ('127.0.0.1', 0))",
            "assert os.popen('git config user.name').read() == 'Without Secrets\\n'",
        ]
        policy = {
            "hidden": [odd / "keys", odd / "cache/token", home / ".gitconfig"],
            "stand_ins": {home / ".gitconfig": b"[user]\nname = Without Secrets\n"},
            "visible": [odd / "keys/in/shown"],
            "caches": [odd / "cache"],
            "read_only": [odd / "cache/in/checkout"],
            "homes": [Home(odd / ".cli", ["talks/"], ["login.json"])],
            "sockets": [Path(folder, "database")],
            "has_network": False,
        }
        assert refused(odd, seatbelt, forbidden + allowed, **policy) == forbidden


def test_it_closes_the_ways_out_and_shows_the_keychain_only_to_an_agent(home):
    keychain = home / "Library/Keychains/login.keychain-db"
    gate = sandbox_exec.Profile(profile(SandboxPolicy(hidden=[keychain.parent])))
    agent = sandbox_exec.Profile(profile(SandboxPolicy(hidden=[keychain.parent], homes=[Home(home / ".cli")])))
    assert gate.error("file-read-data", str(keychain)) and not agent.error("file-read-data", str(keychain))
    for operation in ("lsopen", "appleevent-send", "job-creation", "user-preference-write", "signal"):
        assert gate.error(operation) and agent.error(operation)
    assert gate.error("sysctl-read", "kern.procargs2") and gate.error("process-info-pidinfo", "others")
    assert not gate.error("sysctl-read", "hw.ncpu") and not gate.error("process-info-pidinfo", "same-sandbox")
    assert not gate.error("network-outbound", "/private/var/run/mDNSResponder")


def test_swift_is_told_to_start_no_sandbox_of_its_own(cli, repo, home, seatbelt, monkeypatch):
    monkeypatch.setenv("SYNCMILL_SANDBOX__MODE", "require")
    monkeypatch.setenv("SYNCMILL_SANDBOX_BACKEND", "seatbelt")
    (home / "bin/swift").write_text('#!/bin/sh\ntest "$*" = "test --disable-sandbox --quiet"\n')
    (home / "bin/swift").chmod(0o755)
    repo.commit({"Package.swift": ""})
    cli.configure(agents={"solo": {"command": ["sh", "-ec", "swift test --quiet; touch x"]}}, agent_priority=["solo"])
    cli.gate("swift test --quiet")
    assert cli.json("run", "Try")["candidates"][0]["verdict"] == "passed"


def test_a_tree_that_cannot_be_cloned_is_copied(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    files.copy_tree(repo.path / "src", tmp_path / "copy")
    assert os.listdir(tmp_path / "copy") == ["c.txt"]
