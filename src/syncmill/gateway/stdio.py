"""Serving one client on stdin and stdout."""

import os
import signal
from collections.abc import Callable

from mcp.server.mcpserver import MCPServer


def serve_stdio(server: MCPServer[None], on_ready: Callable[[], None]) -> None:
    """Serve until the client leaves, or a signal ends it."""
    # The SDK reads stdin in a thread that cannot be cancelled, so an orderly exit would wait for another line.
    # There is nothing to save: runs are jobs of their own, and go on.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: os._exit(130))
    on_ready()
    try:
        server.run()
    except* BrokenPipeError:
        pass  # the client has left
