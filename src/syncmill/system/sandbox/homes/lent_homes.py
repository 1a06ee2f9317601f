"""Agents' homes for a backend that cannot mount, and whose rights hold for whole folder trees.

The right to make a lock beside the settings would be the right to replace them. So a CLI is led, by its own variable,
to a throw-away home of copies and links. Of what the links lead to, only its state is writable.
"""

import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.system import debug, files
from syncmill.system.sandbox.homes.home import Home, Relocation
from syncmill.system.sandbox.homes.overlay import fill_overlay, is_temporary, kept_logins, real_state


class LentHomes(NamedTuple):
    """What one command needs in order to use its homes."""

    writable: list[Path]
    variables: dict[str, str]


@asynccontextmanager
async def lent_homes(homes: Sequence[Home], scratch: Path) -> AsyncIterator[LentHomes]:
    """Lend one command these homes. `scratch` is a folder to work in, which the command must not be able to write.

    It should be the same for each command of a workspace, since a CLI may note the path of a conversation.
    """
    lent = LentHomes([], {})
    async with AsyncExitStack() as stack:
        for number, home in enumerate(homes):
            shared = _shared_folders(home)
            if home.relocation:
                parent = scratch / f"home-{number}"
                files.remove(parent)
                stack.callback(files.remove, parent)
                overlay = await _relocate(home, home.relocation, parent, shared)
                stack.callback(_keep_what_is_new, home, overlay, shared)
                await stack.enter_async_context(kept_logins(home, overlay))
                lent.writable.append(overlay)
                named = parent if home.relocation.names_parent else overlay / home.relocation.names_file
                lent.variables[home.relocation.variable] = str(named)
            else:
                lent.writable.extend(_existing_temporaries(home))
                for folder in shared:
                    _hold_journals(folder, stack)
            lent.writable.extend(_writable_state(home, shared))
        yield lent


def _shared_folders(home: Home) -> list[Path]:
    """List the folders of the state that also hold something read-only, and so cannot be granted whole."""
    parents = {path.parent.resolve() for path in home.read_only if _holds_something(path)}
    return [path for path in real_state(home) if path.resolve() in parents]


def _holds_something(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _writable_state(home: Home, shared: Sequence[Path]) -> list[Path]:
    """List the state, with each shared folder replaced by those of its entries that are the command's own."""
    read_only = {path.resolve() for path in home.read_only}
    paths = [path.resolve() for path in real_state(home) if path not in shared]
    for folder in shared:
        entries = [path.resolve() for path in folder.iterdir() if not path.is_symlink()]
        paths += [path for path in entries if path not in read_only]
    return paths


def _existing_temporaries(home: Home) -> list[Path]:
    entries = home.directory.resolve().iterdir()
    return [path for path in entries if is_temporary(home, path.name) and not path.is_symlink()]


def _hold_journals(folder: Path, stack: AsyncExitStack) -> None:
    """Keep each database in a folder open. Its journal then exists, which the command could not create."""
    import sqlite3

    for path in folder.glob("*.db"):
        with debug.ignoring("opening a CLI's database", sqlite3.Error):
            stack.enter_context(closing(sqlite3.connect(path))).execute("PRAGMA schema_version").fetchall()


async def _relocate(home: Home, relocation: Relocation, parent: Path, shared: Sequence[Path]) -> Path:
    """Make the throw-away home within `parent`, and return it."""
    overlay = files.private_directory(parent) / home.directory.name
    _link(await fill_overlay(home, overlay), overlay, shared)
    if relocation.names_parent:
        _link((path for path in home.directory.parent.iterdir() if path.name != overlay.name), parent, [])
    for path in relocation.moves_in:
        with suppress(FileNotFoundError):
            files.remove(overlay / path.name)
            shutil.copy2(path, overlay)
    return overlay


def _link(entries: Iterable[Path], folder: Path, shared: Sequence[Path]) -> None:
    """Show real entries in a folder. A shared one, or one above it, becomes a folder of links with room for more."""
    for path in entries:
        if any(inner.is_relative_to(path) for inner in shared):
            _link(path.iterdir(), files.private_directory(folder / path.name), shared)
        else:
            (folder / path.name).symlink_to(path)


def _keep_what_is_new(home: Home, overlay: Path, shared: Sequence[Path]) -> None:
    """Move what the command added to the shared folders, such as a conversation, into the real ones."""
    for real in shared:
        relative = real.relative_to(home.directory.resolve())
        folder = overlay / relative
        if folder.resolve() != overlay.resolve() / relative:  # the command has put a link in its place
            continue
        with debug.ignoring("keeping a conversation", OSError):
            for path in folder.iterdir():
                if not path.is_symlink() and not (real / path.name).exists():
                    shutil.move(path, real)
