"""Finding the process behind a local connection, and whether it descends from a command that we started.

Every such command runs below a guard or a sandbox that has a mark among its arguments. Where a process cannot be seen,
these functions raise LookupError or OSError.
"""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

Address = tuple[str, int]
_MARK = re.compile(rb"SYNCMILL_MARK_([0-9a-f]{16}|BUBBLEWRAP)")
_LOOKUP_SECONDS = 10


def is_below_our_command(pid: int) -> bool:
    """True if a process or one of its ancestors carries a mark."""
    while pid:
        pid, arguments = _parent_and_arguments(pid)
        if any(map(_MARK.fullmatch, arguments)):
            return True
    return False


def _parent_and_arguments(pid: int) -> tuple[int, list[bytes]]:
    if sys.platform != "linux":
        parent, *arguments = _output_of("ps", "-ww", "-o", "ppid=,command=", "-p", str(pid)).split()
        return int(parent), arguments
    # The name, in brackets, may hold anything. After it come the state and the parent.
    parent_id = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    if not os.access(f"/proc/{parent_id}/stat", os.R_OK) and _hides_processes():
        parent_id = 0
    return parent_id, Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")


def _hides_processes() -> bool:
    """True if /proc leaves out other users' processes, so that the line of ancestors ends early."""
    return not os.access("/proc/1/stat", os.R_OK)


def process_at(client: Address, server: Address) -> int:
    """Find the process that holds the client's end of a connection. Raises LookupError if none can be seen."""
    if sys.platform != "linux":
        return _process_by_lsof(client, server)
    held = f"socket:[{_inode(client, server)}]"
    for pid in sorted(map(int, filter(str.isdigit, os.listdir("/proc"))), reverse=True):
        if _holds(pid, held):
            return pid
    raise LookupError(client)


def _holds(pid: int, target: str) -> bool:
    with suppress(OSError):  # it has ended, or is another user's
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == target:
                    return True
    return False


def _inode(client: Address, server: Address) -> str:
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
        for line in table.read_text().splitlines()[1:]:
            columns = line.split()
            is_open = columns[9] != "0"
            if is_open and (_address(columns[1]), _address(columns[2])) == (client, server):
                return columns[9]
    raise LookupError(client)


def _address(column: str) -> Address:
    """Read an address of /proc/net/tcp, whose 32-bit words are in the machine's byte order."""
    digits, port = column.split(":")
    words = [socket.ntohl(int(digits[start : start + 8], 16)) for start in range(0, len(digits), 8)]
    host = ip_address(b"".join(word.to_bytes(4, "big") for word in words))
    return str(getattr(host, "ipv4_mapped", None) or host), int(port, 16)


def _process_by_lsof(client: Address, server: Address) -> int:
    ends = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in (client, server)]
    pid = 0
    for line in _output_of("lsof", "-nP", f"-iTCP:{client[1]}", "-Fpn").decode(errors="replace").splitlines():
        if line.startswith("p"):
            pid = int(line[1:])
        elif line == f"n{ends[0]}->{ends[1]}":
            return pid
    raise LookupError(client)


def _output_of(*command: str) -> bytes:
    system = {"PATH": "/usr/sbin:/usr/bin:/bin"}
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=system, timeout=_LOOKUP_SECONDS, check=True
        ).stdout
    except subprocess.SubprocessError as error:
        raise LookupError(command) from error
