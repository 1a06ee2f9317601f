"""The system calls that Python has no functions for, and the numbers of those that the supervisor is sent."""

import ctypes
import os
import struct

# Each call's number on x86-64 and on ARM64, which lacks the older forms.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "bind": (49, 200),
    "capget": (125, 90),
    "capset": (126, 91),
    "chmod": (90, None),
    "chown": (92, None),
    "connect": (42, 203),
    "creat": (85, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "fremovexattr": (199, 16),
    "fsetxattr": (190, 7),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "kill": (62, 129),
    "landlock_add_rule": (445, 445),
    "landlock_create_ruleset": (444, 444),
    "landlock_restrict_self": (446, 446),
    "lchown": (94, None),
    "link": (86, None),
    "linkat": (265, 37),
    "listen": (50, 201),
    "lremovexattr": (198, 15),
    "lsetxattr": (189, 6),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "open": (2, None),
    "openat": (257, 56),
    "pidfd_send_signal": (424, 424),
    "prctl": (157, 167),
    "removexattr": (197, 14),
    "removexattrat": (466, 466),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "rmdir": (84, None),
    "rt_sigqueueinfo": (129, 138),
    "seccomp": (317, 277),
    "sendmmsg": (307, 269),
    "sendmsg": (46, 211),
    "sendto": (44, 206),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "truncate": (76, 45),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "utime": (132, None),
    "utimensat": (280, 88),
    "utimes": (235, None),
}
# Each processor's column in that table, and seccomp's name for it.
_PROCESSORS = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_COLUMN, ARCHITECTURE = _PROCESSORS.get(os.uname().machine, (0, 0))
NUMBERS = {name: number for name, row in _NUMBERS.items() if (number := row[_COLUMN]) is not None}

AT_FDCWD = -100
RENAME_NOREPLACE = 1
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_VERSION = 0x20080522
# CAP_CHOWN, CAP_DAC_OVERRIDE and CAP_FOWNER: what root needs to handle files.
_ROOT_KEEPS = 0b1011

_LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes | ctypes.Array[ctypes.c_char]) -> int:
    """Make a system call and return its result, or raise OSError."""
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = _LIBC.syscall(ctypes.c_long(NUMBERS[name]), *words)
    if result < 0:
        raise error(ctypes.get_errno())
    return result


def error(number: int) -> OSError:
    """Make the exception for an error number."""
    return OSError(number, os.strerror(number))


def rename(source: str, target: str, flags: int) -> None:
    """Rename a path, with the flags of `renameat2`."""
    call("renameat2", AT_FDCWD, os.fsencode(source), AT_FDCWD, os.fsencode(target), flags)


def drop_privileges() -> None:
    """Take most of root's powers from this thread, and keep whatever it starts from gaining any."""
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    header = struct.pack("Ii", _CAPABILITIES_VERSION, 0)
    held = ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept = struct.unpack("6I", held.raw)[1] & _ROOT_KEEPS
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
