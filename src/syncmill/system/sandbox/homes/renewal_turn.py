"""Letting calls start one after another while a login is due, for a CLI that takes no lock to renew it.

Each would spend the same refresh token, and a provider may answer that by ending the login.
"""

import asyncio
import fcntl
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from syncmill.system.sandbox.homes.home import TURN_MARK
from syncmill.system.sandbox.homes.login_keeper import is_due, read_login

_TURN_SECONDS = 20
_POLL_SECONDS = 0.05


async def wait_for_turn(login: Path, is_over: Callable[[], bool]) -> asyncio.Task[None] | None:
    """Wait until no other call is about to renew this login.

    If it is still due then, return the task that keeps the others waiting until it is renewed or `is_over`.
    """
    deadline = time.monotonic() + _TURN_SECONDS
    while _is_due(login) and time.monotonic() < deadline:
        folder = os.open(login.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(folder)
            if not isinstance(error, BlockingIOError):  # a folder cannot be locked on NFS
                return None
            await asyncio.sleep(_POLL_SECONDS)
        else:
            return _begin_turn(login, folder, is_over)
    return None


def _begin_turn(login: Path, locked_folder: int, is_over: Callable[[], bool]) -> asyncio.Task[None]:
    mark = login.with_name(TURN_MARK)

    def end_turn(_: object) -> None:
        with suppress(OSError):
            mark.unlink()
        os.close(locked_folder)

    with suppress(OSError):  # a home that is read-only
        mark.touch()
    turn = asyncio.create_task(_until_renewed(login, is_over))
    turn.add_done_callback(end_turn)
    return turn


async def _until_renewed(login: Path, is_over: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _TURN_SECONDS
    while _is_due(login) and not is_over() and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)


def _is_due(login: Path) -> bool:
    content = read_login(str(login.resolve()))
    # It cannot be read while a keeper holds it for a renewal.
    return is_due(content) if content else login.with_name(TURN_MARK).exists() and login.exists()
