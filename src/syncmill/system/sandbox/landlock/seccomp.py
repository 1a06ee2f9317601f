"""The seccomp filter, which holds chosen system calls until the supervisor has answered them."""

import ctypes
import errno
import struct

from syncmill.system.sandbox.landlock import kernel

_LOAD = 0x20
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_ANY_BIT = 0x45
_RETURN = 0x06
_NUMBER_AT = 0
_ARCHITECTURE_AT = 4
_ARGUMENTS_AT = 16
_X32_CALLS = 0x40000000

_ALLOW = 0x7FFF0000
_NOTIFY = 0x7FC00000
_FAIL_WITH = 0x00050000

_SET_FILTER = 1
_NEW_LISTENER = 1 << 3
_IGNORE_SIGNALS_ONCE_RECEIVED = 1 << 5
_PR_SET_DUMPABLE = 4

ANY_VALUE = 0xFFFFFFFF
Condition = tuple[int, int]
"""The index of an argument, and bits of which it must have one."""


def install(watched: dict[str, Condition | None]) -> int:
    """Filter this thread's calls, and return the descriptor on which the watched ones arrive."""
    instructions = _program(watched)
    code = ctypes.create_string_buffer(b"".join(instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    try:
        return kernel.call("seccomp", _SET_FILTER, _NEW_LISTENER | _IGNORE_SIGNALS_ONCE_RECEIVED, program)
    except OSError as error:
        if error.errno != errno.EINVAL:  # the second flag came with Linux 5.19
            raise
        return kernel.call("seccomp", _SET_FILTER, _NEW_LISTENER, program)


def _program(watched: dict[str, Condition | None]) -> list[bytes]:
    unknown = _step(_RETURN, _FAIL_WITH | errno.ENOSYS)
    # A 32-bit program numbers its calls differently, and io_uring does its work without any.
    program = [_step(_LOAD, _ARCHITECTURE_AT), _step(_IF_EQUAL, kernel.ARCHITECTURE, 1, 0), unknown]
    program += [_step(_LOAD, _NUMBER_AT), _step(_IF_AT_LEAST, _X32_CALLS, 0, 1), unknown]
    bodies = {"io_uring_setup": [unknown], "prctl": _stay_dumpable()}
    for name, condition in watched.items():
        bodies[name] = _notify_if(*condition) if condition else [_step(_RETURN, _NOTIFY)]
    for name, body in bodies.items():
        if name in kernel.NUMBERS:
            program += [_step(_IF_EQUAL, kernel.NUMBERS[name], 0, len(body)), *body]
    return [*program, _step(_RETURN, _ALLOW)]


def _notify_if(index: int, bits: int) -> list[bytes]:
    low_half = _ARGUMENTS_AT + 8 * index
    return [_step(_LOAD, low_half), _step(_IF_ANY_BIT, bits, 0, 1), _step(_RETURN, _NOTIFY), _step(_RETURN, _ALLOW)]


def _stay_dumpable() -> list[bytes]:
    """Report success for the call with which a program such as Codex would hide its memory from the supervisor."""
    test = [_step(_LOAD, _ARGUMENTS_AT), _step(_IF_EQUAL, _PR_SET_DUMPABLE, 0, 1)]
    return [*test, _step(_RETURN, _FAIL_WITH | 0), _step(_RETURN, _ALLOW)]


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)
