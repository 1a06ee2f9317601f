"""Trying what a sandbox backend lets a command do."""

import asyncio
import os
import socket
import sys

from syncmill.system import process
from syncmill.system.sandbox.policy import SandboxPolicy

_TRIES = """
import errno, os, shutil, socket, sys, tempfile
from pathlib import Path

def connect(family, address):
    socket.socket(family).connect(address)

def serve(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    connect(family, server.getsockname())

for line in sys.stdin:
    try:
        exec(line)
    except OSError as error:
        print("refused:", line, end="")
"""


def refused(folder, backend, lines, **policy):
    """Run each line of Python in a sandbox, within `folder/work`, and return those that failed."""
    (folder / "work").mkdir()
    sandbox = SandboxPolicy(True, backend, [folder / "work"], scratch=folder / "scratch", **policy)
    argv = [sys.executable, "-I", "-S", "-c", _TRIES]
    command = process.Command(argv, folder / "work", os.environ, "".join(f"{line}\n" for line in lines).encode())
    outcome = asyncio.run(sandbox.run(command, process.Limits(60), folder / "log"))
    output = (folder / "log").read_text()
    assert outcome.exit_code == 0, output
    return [line.removeprefix("refused: ") for line in output.splitlines()]


def listening(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    return server
