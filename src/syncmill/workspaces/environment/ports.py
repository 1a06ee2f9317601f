"""Giving each workspace a range of ports that no other has."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

from syncmill.state.project import open_home
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem

_SIZE = 20
# Below the ports that Kubernetes gives to services, and so below the ephemeral ones of Linux and macOS.
_SPAN = range(20000, 30000, _SIZE)
# Syncthing, Fluentd, Minecraft, RabbitMQ, CockroachDB, Redis Sentinel, MongoDB, RethinkDB, and PyTorch.
_TAKEN = (22000, 24224, 25565, 25672, 26257, 26379, 27017, 28015, 29500)
_FIRST_PORTS = [first for first in _SPAN if not any(first <= port < first + _SIZE for port in _TAKEN)]


def port_range(directory: Path) -> range:
    """Return the ports of the workspace at a directory, which it keeps for as long as it exists.

    A range is claimed by a link to the directory, named after its first port.
    """
    claims = files.private_directory(open_home() / "ports")
    # Starting from the path, so that the workspaces of two state homes seldom meet.
    start = zlib.crc32(os.fsencode(directory)) % len(_FIRST_PORTS)
    in_order = [*_FIRST_PORTS[start:], *_FIRST_PORTS[:start]]
    with Lock.wait(claims / "lock"):
        first = _own_or_new(claims, in_order, directory) or _abandoned(claims, in_order, directory)
    return range(first, first + _SIZE)


def _own_or_new(claims: Path, first_ports: list[int], directory: Path) -> int | None:
    """Find the directory's claim, or make one. No claim is ever removed, so its own comes before any gap."""
    for first in first_ports:
        claim = claims / str(first)
        with suppress(FileExistsError):
            claim.symlink_to(directory)
        if claim.readlink() == directory:
            return first
    return None


def _abandoned(claims: Path, first_ports: list[int], directory: Path) -> int:
    """Take over the claim of a workspace that is gone."""
    for first in first_ports:
        claim = claims / str(first)
        if not claim.exists():
            draft = claims / "draft"
            draft.unlink(missing_ok=True)
            draft.symlink_to(directory)
            draft.replace(claim)
            return first
    raise Problem(
        f"all {len(first_ports)} port ranges belong to other workspaces",
        "Close some sessions, or lower `workspace.keep` and run `syncmill prune`.",
    )
