"""The first process inside a sandbox that has a terminal. It takes the terminal, and becomes the program.

The program can then read from it, and Ctrl-C does not end the sandbox around it. It imports nothing of the package.
"""

import os
import signal
import sys


def main() -> None:
    os.setpgid(0, 0)
    # A process in the background is otherwise stopped for asking.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    os.tcsetpgrp(0, os.getpgrp())
    for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(sys.argv[1], sys.argv[1:])
    except OSError as error:
        sys.exit(f"syncmill could not start this program: {error}")


if __name__ == "__main__":
    main()
