"""The first process of a tmux pane. It becomes the program that a private file names, and removes the file.

Started as `python -I -S pane.py FILE`, so it imports nothing of the package.
"""

import marshal
import os
import signal
import sys

# These describe the pane, and not the terminal in which it was asked for.
_OF_THE_TERMINAL = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")


def main() -> None:
    """Read the launch file that `Tmux.open` wrote, and become the program in it."""
    with open(sys.argv[1], "rb") as file:
        os.unlink(sys.argv[1])
        argv, directory, environment, greeting = marshal.load(file)
    for name in (*_OF_THE_TERMINAL, "COLUMNS", "LINES"):
        environment.pop(name, None)
    environment |= {name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}
    os.write(1, greeting.encode())
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.chdir(directory)
        os.execve(argv[0], argv, environment | {"PWD": directory})
    except OSError as error:
        sys.exit(f"syncmill could not start this program: {error}")


if __name__ == "__main__":
    main()
