"""A throw-away folder that stands for an agent's home, and the mounts that put it in the place of the real one.

A CLI must be able to make files beside its settings: locks, and the drafts that it renames. In the real folder that
would let it add instructions, hooks or skills. So small files are copied, folders are mounted, and a keeper
(`login_keeper.py`) takes the real lock and saves the real login whenever the CLI does so here.
"""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from subprocess import DEVNULL, PIPE

from syncmill.system import files
from syncmill.system.sandbox.homes import login_keeper
from syncmill.system.sandbox.homes.home import Home, is_renewable
from syncmill.system.sandbox.mount import Mount
from syncmill.system.sandbox.paths import within

_COPY_MAX_BYTES = 1 << 20


@asynccontextmanager
async def mounted_homes(homes: Sequence[Home], scratch: Path) -> AsyncIterator[list[Mount]]:
    """Yield the mounts that give one command these homes. `scratch` is a folder to work in."""
    mounts = []
    async with AsyncExitStack() as keepers:
        for number, home in enumerate(homes):
            overlay = scratch / f"home-{number}"
            mounts.append(Mount("--bind", overlay, home.directory.resolve()))
            state = real_state(home)
            for path in await fill_overlay(home, overlay):
                if path.is_symlink():
                    (overlay / path.name).symlink_to(path.readlink())
                elif not within(path, state):
                    mounts.append(Mount.in_place("--ro-bind-try", path))
            mounts += [Mount.in_place("--bind", path.resolve()) for path in state]
            await keepers.enter_async_context(kept_logins(home, overlay))
        yield mounts


def real_state(home: Home) -> list[Path]:
    """List the paths of a home's state that exist, as they lie in its real folder."""
    paths = [home.directory.resolve() / name for name in home.state]
    return [path for path in paths if path.exists()]


async def fill_overlay(home: Home, overlay: Path) -> list[Path]:
    """Copy a home's logins and small files into a new folder, and return the entries that it still has to show."""
    files.private_directory(overlay)
    state = real_state(home)
    left = []
    for path in home.directory.resolve().iterdir():
        if path in state:
            left.append(path)
        elif is_temporary(home, path.name):
            continue
        elif path.name in home.logins:
            with suppress(FileNotFoundError):  # a link that leads nowhere
                # Another call's keeper holds this back during a renewal.
                await asyncio.to_thread(shutil.copy2, path, overlay)
        elif _is_small_file(path):
            with suppress(FileNotFoundError):  # another session's draft
                shutil.copy2(path, overlay)
        else:
            left.append(path)
    return left


def is_temporary(home: Home, name: str) -> bool:
    """True if the CLI can do without this entry of its home. A copy of a lock would be held for ever."""
    if home.lock and name == home.lock.name:
        return True
    return any(fnmatchcase(name, pattern) for pattern in home.temporary)


def _is_small_file(path: Path) -> bool:
    with suppress(FileNotFoundError):
        if path.is_file() and not path.is_symlink():
            return path.stat().st_size <= _COPY_MAX_BYTES and os.access(path, os.R_OK)
    return False


@asynccontextmanager
async def kept_logins(home: Home, overlay: Path) -> AsyncIterator[None]:
    """Run a keeper for each login in an overlay that can be renewed."""
    async with AsyncExitStack() as keepers:
        for name in home.logins:
            if is_renewable(overlay / name):
                # With no variables and a session of its own, nothing that ends the command ends it too.
                keeper = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-I", "-S", login_keeper.__file__),
                    *(home.directory / name, overlay / name, *(home.lock or ())),
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=DEVNULL,
                    env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                    start_new_session=True,
                )
                keepers.push_async_callback(keeper.communicate, b"the command is gone")
                assert keeper.stdout is not None
                await keeper.stdout.readline()
        yield
