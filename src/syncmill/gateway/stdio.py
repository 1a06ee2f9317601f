"""Serving one client on stdin and stdout."""

import os
import signal
from collections.abc import Callable

from syncmill.gateway.board import SharedBoard
from syncmill.gateway.shared import SharedNotes
from syncmill.gateway.tools import build_server


def serve_stdio(notes: SharedNotes, board: SharedBoard, on_ready: Callable[[], None]) -> None:
    """Serve until the client leaves, or a signal ends it."""
    server = build_server(notes, board)
    # The SDK reads stdin in a thread that cannot be cancelled, so an orderly exit would wait for another line.
    # A reader has nothing to save.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: os._exit(130))
    on_ready()
    try:
        server.run()
    except* BrokenPipeError:
        pass  # the client has left
