"""Marks in the shared folder, by which every machine knows an entry in tracked settings for sync's and not the user's.

A mark is an empty file, named by the digest of the entry as it was written, so marks always merge.
"""

import json
import os

from syncmill.sync.disk import Disk
from syncmill.sync.mcp.switches import Switches
from syncmill.sync.records import digest
from syncmill.sync.writer import SyncWriter


def marks_folder(servers_folder: str, target: str, name: str) -> str:
    """The folder with the marks of one server's entry in one target."""
    return f"{servers_folder}/written/{target}/{name}"


def mark_of(fingerprint: str, switches: Switches) -> str:
    return digest(fingerprint + json.dumps(switches, sort_keys=True, default=str))[:12]


def marks_in(folder: str) -> list[str]:
    return Disk().names(folder) if folder else []


def leave_mark(writer: SyncWriter, folder: str, mark: str | None) -> None:
    """Make this the only mark in its folder, or leave none. A shared folder that has gone is not made again."""
    present = marks_in(folder)
    servers_folder = folder.rsplit("/", 3)[0]
    if mark and mark not in present and os.path.isdir(servers_folder):
        writer.replace(f"{folder}/{mark}", None, b"")
    for other in present:
        if other != mark:
            writer.replace(f"{folder}/{other}", Disk().read(f"{folder}/{other}"), None)
