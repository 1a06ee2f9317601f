"""The supervisor's answers to signals, where Landlock is too old to keep them among the command's own processes."""

import errno
import os

from syncmill.system import guard
from syncmill.system.sandbox.landlock.request import Request
from syncmill.system.sandbox.landlock.ruleset import SCOPES_SINCE
from syncmill.system.sandbox.landlock.seccomp import Condition

_OWN_GROUP = 0
_EVERY_PROCESS = -1


class SignalCalls:
    """Refuses a signal to any process that the command did not start, as from a careless `pkill node`."""

    def __init__(self, abi: int) -> None:
        self._abi = abi

    def watched(self) -> dict[str, Condition | None]:
        """Return the calls to be sent here."""
        return {} if self._abi >= SCOPES_SINCE else dict.fromkeys(("kill", "rt_sigqueueinfo", "pidfd_send_signal"))

    def answer(self, name: str, request: Request) -> int | None:
        target = _process_of(request) if name == "pidfd_send_signal" else request.integer(0)
        if target == _EVERY_PROCESS:
            return -errno.EPERM
        if target == _OWN_GROUP or _is_ours(target):
            return None
        os.kill(target, 0)  # raises the error for a process that is gone
        return -errno.EPERM


def _process_of(request: Request) -> int:
    """Return the process that a call's first argument is a descriptor of."""
    with open(f"/proc/{request.pid}/fdinfo/{request.integer(0)}") as file:
        words = file.read().partition("\nPid:")[2].split()
    if not words or int(words[0]) < 0:
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))
    return int(words[0])


def _is_ours(target: int) -> bool:
    """True if a process lies below the supervisor. A negative number is a group, of which one member must."""
    ours = guard.adopted()
    if target > 0:
        return target in ours
    for pid in ours:
        try:
            if os.getpgid(pid) == -target:
                return True
        except ProcessLookupError:
            continue
    return False
