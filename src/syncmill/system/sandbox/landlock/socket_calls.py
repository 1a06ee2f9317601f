"""The supervisor's answers to calls on sockets: which Unix sockets may be used, and which addresses when offline."""

import errno
import os
import struct

from syncmill.system.sandbox.landlock import ledger
from syncmill.system.sandbox.landlock.options import Options
from syncmill.system.sandbox.landlock.request import Request
from syncmill.system.sandbox.landlock.ruleset import SCOPES_SINCE
from syncmill.system.sandbox.landlock.seccomp import ANY_VALUE, Condition
from syncmill.system.sandbox.landlock.shared_folders import SharedFolders

_UNSPECIFIED = 0
_UNIX = 1
_IPV4 = 2
_IPV6 = 10
_NETLINK = 16
_ADDRESS_MAX = 128
_MESSAGE_SIZE = 64
_MESSAGES_MAX = 1024
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_LISTENING = "0A"


class SocketCalls:
    """Answers one command's calls on sockets."""

    def __init__(self, options: Options, shared: SharedFolders, abi: int) -> None:
        self._options = options
        self._shared = shared
        self._abi = abi
        self._own_sockets: set[str] = set()
        self._own_abstract_names: set[bytes] = set()

    def watched(self) -> dict[str, Condition | None]:
        """Return the calls to be sent here. `sendto` matters only if it gives an address."""
        calls: dict[str, Condition | None] = {"bind": None, "connect": None, "sendto": (5, ANY_VALUE)}
        if not self._options.has_network:
            calls |= dict.fromkeys(("listen", "sendmsg", "sendmmsg"))
        return calls

    def answer(self, name: str, request: Request) -> int | None:
        if not self._options.has_network:
            self._own_sockets.add(os.readlink(request.as_ours("", request.integer(0))))
        for address in _addresses(name, request):
            refusal = self._bind(request, address) if name == "bind" else self._reach(request, address)
            if refusal:
                return -refusal
        return None

    def _bind(self, request: Request, address: bytes) -> int | None:
        if _family(address) != _UNIX:
            return None
        path = _unix_path(address)
        if not path:
            self._own_abstract_names.add(address)
            return None
        place = request.place(request.as_ours(path))
        if self._shared.is_vacant(place):
            self._shared.adopt(place, ledger.SOCKET)
        return None if place.path in self._options.writable else errno.EACCES

    def _reach(self, request: Request, address: bytes) -> int | None:
        """Return the error for an address that the command may not send to."""
        family = _family(address)
        if family == _UNIX:
            return None if self._may_use(request, address) else errno.EACCES
        if self._options.has_network or family in (_UNSPECIFIED, _NETLINK):
            return None
        if not _is_loopback(address):
            return errno.ENETUNREACH
        # A service of the machine's own, such as a proxy, may lead further.
        servers = _sockets_at(port=int.from_bytes(address[2:4], "big"))
        return None if servers <= self._own_sockets else errno.ECONNREFUSED

    def _may_use(self, request: Request, address: bytes) -> bool:
        path = _unix_path(address)
        if not path:
            return self._abi >= SCOPES_SINCE or address in self._own_abstract_names
        real_path = os.readlink(request.handle(request.as_ours(path)))
        return real_path in self._options.sockets or real_path in self._options.writable


def _addresses(name: str, request: Request) -> list[bytes]:
    """Read the addresses that a call gives."""
    arguments = request.arguments
    match name:
        case "bind" | "connect":
            spans = [(arguments[1], request.integer(2))]
        case "sendto":
            spans = [(arguments[4], request.integer(5))]
        case "sendmsg" | "sendmmsg":
            count = min(request.integer(2), _MESSAGES_MAX) if name == "sendmmsg" else 1
            headers = request.memory(arguments[1], _MESSAGE_SIZE * count)
            spans = [struct.unpack_from("Pi", headers, start) for start in range(0, len(headers), _MESSAGE_SIZE)]
        case _:
            spans = []
    return [request.memory(start, min(size, _ADDRESS_MAX)) for start, size in spans if start and size > 0]


def _family(address: bytes) -> int:
    return int.from_bytes(address[:2], "little")


def _unix_path(address: bytes) -> str:
    """Return a Unix socket's path, which is empty for an abstract one."""
    return os.fsdecode(address[2:].partition(b"\0")[0])


def _is_loopback(address: bytes) -> bool:
    """True if an address means this machine. One of all zeros does too."""
    if _family(address) == _IPV4:
        host = address[4:8]
    elif _family(address) == _IPV6:
        host = address[8:24].removeprefix(_IPV4_IN_IPV6)
    else:
        return False
    if len(host) == 4:
        return host[0] == 127 or not any(host)
    return int.from_bytes(host, "big") <= 1


def _sockets_at(port: int) -> set[str]:
    """Return the sockets that receive on a port, as the links of their descriptors name them."""
    sockets = set()
    for table in ("tcp", "tcp6", "udp", "udp6"):
        try:
            with open(f"/proc/net/{table}") as file:
                rows = [line.split() for line in file if f":{port:04X} " in line]
        except FileNotFoundError:  # the kernel has no IPv6
            continue
        for _, local, _, state, *_, inode in (row[:10] for row in rows):
            if local.endswith(f":{port:04X}") and (state == _LISTENING or table.startswith("udp")):
                sockets.add(f"socket:[{inode}]")
    return sockets
