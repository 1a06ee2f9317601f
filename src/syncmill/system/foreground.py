"""Lending the whole terminal to one of our own commands, from a program that goes on afterwards."""

import signal
import subprocess
import sys
from collections.abc import Sequence

from syncmill.system.itself import OWN_COMMAND


def lend_terminal(arguments: Sequence[str], *, pause: bool) -> None:
    """Run a command until it ends. With `pause`, or if it fails, wait for Enter so that its output can be read."""
    # Ctrl-C is for the command. A signal that is ignored would be ignored there too, so it gets a handler.
    before = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        code = subprocess.run([*OWN_COMMAND, *arguments]).returncode
        if pause or code:
            print(f"\nExit code {code}. Press Enter to go back.", end="", file=sys.stderr, flush=True)
            sys.stdin.readline()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
