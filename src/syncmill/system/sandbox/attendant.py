"""The first process of a command that a person runs. It starts the command, and hands signals on to it.

It runs inside the sandbox, where a signal from outside would only end the sandbox itself. Its arguments are
SIGNALS DIRECTORY COMMAND..., where each byte on the descriptor SIGNALS is a signal. It imports nothing of the package.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

_NOT_FOUND = 127
_CANNOT_RUN = 126
_KILLED = 128


def _become(directory: str, argv: list[str]) -> NoReturn:
    os.setpgid(0, 0)
    # A process in the background is otherwise stopped for asking.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    with suppress(OSError):  # it has no terminal of its own
        os.tcsetpgrp(0, os.getpgrp())
    for number in (signal.SIGTTOU, signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(directory)
        os.execvpe(argv[0], argv, os.environ | {"PWD": directory})
    except OSError as error:
        os.write(2, os.fsencode(f"syncmill cannot run {argv[0]}: {error.strerror}\n"))
        os._exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN)


def _hand_on(signals: int, group: int) -> None:
    while number := os.read(signals, 1):
        with suppress(OSError):
            os.killpg(group, number[0])


def main() -> None:
    signals = int(sys.argv[1])
    os.set_inheritable(signals, False)
    child = os.fork()
    if child == 0:
        _become(sys.argv[2], sys.argv[3:])
    with suppress(OSError):  # the child was quicker
        os.setpgid(child, child)
    threading.Thread(target=_hand_on, args=(signals, child), daemon=True).start()
    # After Ctrl-Z there is no shell on this terminal to go back to.
    while os.WIFSTOPPED(status := os.waitpid(child, os.WUNTRACED)[1]):
        os.killpg(child, signal.SIGCONT)
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else _KILLED - code)


if __name__ == "__main__":
    main()
