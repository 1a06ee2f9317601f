"""The terminal that a command was typed in, and writing to it later from any process."""

import os
from typing import NamedTuple

from syncmill.system import debug


class Terminal(NamedTuple):
    """A terminal's device, and what tells it from a later one that gets the same name."""

    device: str
    made: int
    """When the device was made, in nanoseconds. Reading and writing leave that time as it is."""
    kind: str
    """Its `TERM`."""
    tmux_socket: str | None = None
    tmux_pane: str | None = None

    def is_still_there(self) -> bool:
        try:
            return os.stat(self.device).st_ctime_ns == self.made
        except OSError:
            return False


def this_terminal() -> Terminal | None:
    """Return the terminal that this process prints on, unless any of its output goes elsewhere."""
    if not (os.isatty(1) and os.isatty(2)):
        return None
    try:
        device = os.ttyname(2)
        made = os.stat(device).st_ctime_ns
    except OSError:
        return None
    socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
    return Terminal(device, made, os.environ.get("TERM", ""), socket or None, os.environ.get("TMUX_PANE"))


def write_to(device: str, text: str) -> None:
    """Write to a terminal without waiting for it, or becoming its process. One that has hung up is passed over."""
    with debug.ignoring("writing to a terminal", OSError):
        descriptor = os.open(device, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            if os.isatty(descriptor):
                os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)
