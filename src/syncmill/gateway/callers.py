"""Keeping the tools that act from an agent that syncmill started.

Its variables alone do not tell, since a CLI may strip them from its servers and an HTTP request has none.
"""

import os

from syncmill.system.ancestry import Address, is_below_our_command, process_at
from syncmill.system.consent import is_in_workspace
from syncmill.system.problem import Problem


def require_users_own(connection: tuple[Address, Address] | None) -> None:
    """Refuse a caller that syncmill started, or of which that is unknown.

    `connection` holds the addresses of an HTTP client and of the server. On stdio the caller is our own parent.
    """
    try:
        processes = [os.getpid(), process_at(*connection)] if connection else [os.getpid()]
        is_ours = is_in_workspace() or any(map(is_below_our_command, processes))
    except (LookupError, OSError):
        raise Problem(
            "cannot tell which process is calling, so it may only read",
            "Call from a process of the user who runs the gateway, on the same machine, and with no tunnel between.",
        ) from None
    if is_ours:
        raise Problem("an agent that syncmill started cannot use this tool", "Do your task yourself.")
