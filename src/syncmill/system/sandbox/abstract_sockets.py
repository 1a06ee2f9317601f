"""A program that closes the machine's abstract sockets, such as the X server's, and then becomes a command.

They have no path for a mount to cover, so this takes Landlock, of Linux 6.12 or later. With an older one the command
starts all the same. It is run by its path, with `python -I -S`, inside bubblewrap.
"""

import ctypes
import errno
import os
import signal
import struct
import sys

_CREATE_RULESET = 444
_RESTRICT_SELF = 446
_SCOPE_ABSTRACT_SOCKETS = 1


def main(argv: list[str]) -> None:
    system_call = ctypes.CDLL(None).syscall
    attributes = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
    ruleset = system_call(_CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0)
    if ruleset >= 0:
        system_call(_RESTRICT_SELF, ruleset, 0)

    # Python ignores these signals and may set a locale, and the command must inherit neither.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        environment = dict(assignment.split(b"=", 1) for assignment in file.read().split(b"\0") if b"=" in assignment)
    try:
        os.execve(argv[0], argv, environment)
    except OSError as error:
        # As bubblewrap, which starts a script that has no `#!` with the shell, and words a failure like this.
        if error.errno == errno.ENOEXEC:
            os.execve("/bin/sh", ["/bin/sh", *argv], environment)
        sys.exit(f"bwrap: execvp {argv[0]}: {error.strerror}")


if __name__ == "__main__":
    main(sys.argv[1:])
