"""Landlock's own rules: which rights it takes away, and on which trees it gives them back."""

import os
import stat
import struct

from syncmill.system.sandbox.landlock import kernel

# The version of Landlock's ABI that brought each feature.
MOVES_SINCE = 2
TRUNCATION_SINCE = 3
SCOPES_SINCE = 6
SOCKET_PATHS_SINCE = 9

READ = 1 << 2
MAKE_SOCKET = 1 << 9
CONNECT = 1 << 16
_WRITE_FILE = 1 << 1
_MAKE_AND_REMOVE = 0b111111111 << 4
_MAKE_DEVICE = 1 << 6 | 1 << 11
_MOVE = 1 << 13
_TRUNCATE = 1 << 14
WRITE = (READ | CONNECT | _WRITE_FILE | _MAKE_AND_REMOVE | _MOVE | _TRUNCATE) & ~_MAKE_DEVICE
_OF_A_FILE = READ | CONNECT | _WRITE_FILE | _TRUNCATE
_LATER_RIGHTS = {_MOVE: MOVES_SINCE, _TRUNCATE: TRUNCATION_SINCE, CONNECT: SOCKET_PATHS_SINCE}
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_ASK_VERSION = 1
_PATH_BENEATH = 1


def kernel_abi() -> int:
    """Return the version of Landlock that this kernel has. Raise OSError if it has none."""
    return kernel.call("landlock_create_ruleset", 0, 0, _ASK_VERSION)


class Ruleset:
    """Takes away every right that this version of Landlock knows and we need, until `allow` gives it back."""

    def __init__(self, abi: int) -> None:
        self._handled = WRITE | _MAKE_DEVICE
        for right, since in _LATER_RIGHTS.items():
            if abi < since:
                self._handled &= ~right
        scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SCOPES_SINCE else 0
        attributes = struct.pack("QQQ", self._handled, 0, scopes)
        self._descriptor = kernel.call("landlock_create_ruleset", attributes, len(attributes), 0)

    def allow(self, path: str, rights: int) -> None:
        """Give rights on a file, or on a folder and all below it. They stay with it when it is renamed."""
        try:
            descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it is missing, or out of the user's own reach
            return
        try:
            mode = os.fstat(descriptor).st_mode
            rights &= self._handled
            if not stat.S_ISDIR(mode):
                rights &= _OF_A_FILE
            # What a link leads to has the rights of its own place.
            if rights and not stat.S_ISLNK(mode):
                rule = struct.pack("=Qi", rights, descriptor)
                kernel.call("landlock_add_rule", self._descriptor, _PATH_BENEATH, rule, 0)
        finally:
            os.close(descriptor)

    def enforce(self) -> None:
        """Confine this thread, and whatever it starts."""
        kernel.call("landlock_restrict_self", self._descriptor, 0)
