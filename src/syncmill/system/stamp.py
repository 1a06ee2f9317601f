"""Answering a sync that has nothing to do from `stat` alone. The entry point uses it, so it imports almost nothing."""

import marshal
import os
import sys

from syncmill import __version__
from syncmill.system.places import state_directory

Signature = tuple[int, int, int, int] | None
"""A path's inode, size, time of modification and time of change; None if it is absent."""

Answers = dict[tuple[str, ...], tuple[int, str]]
"""The exit code and the output for each list of arguments to `sync`."""

Watches = dict[tuple[str, ...], dict[str, Signature]]
"""For a list of arguments, further paths on which its answer alone depends."""


def signature(path: str) -> Signature:
    """Take a path's signature. With a slash at its end, it has only the directory's mode."""
    try:
        if path.startswith("\0"):
            return _signature_of_names(*path[1:].split("\0"))
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if path.endswith("/"):
        return 0, status.st_mode, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fitting_names(directory: str, slug: str) -> str:
    """Make a stand-in for a path, whose signature changes only with the names in a directory that can start a slug."""
    return f"\0{directory}\0{slug}"


def _signature_of_names(directory: str, slug: str) -> Signature:
    fitting = []
    for name in sorted(os.listdir(directory)):
        # The letters are compared lazily, since nearly every name differs at its first.
        letters = (letter if letter.isascii() and letter.isalnum() else "-" for letter in name)
        if all(slug[place : place + 1] == letter for place, letter in enumerate(letters, 1)):
            fitting.append(name)
    return int.from_bytes(os.fsencode("/".join(fitting))), 0, 0, 0


def _path() -> str:
    return os.path.join(state_directory(), "sync", "stamp")


def _variables(names: list[str]) -> dict[str, str]:
    """Read the named environment variables, and all of our own."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in names or name.startswith(("AGENT_SYNC_", "SYNCMILL_"))
    }


def save(seen: dict[str, Signature], variables: list[str], answers: Answers, watches: Watches | None = None) -> None:
    """Store answers that hold for as long as none of these paths and variables changes."""
    temporary = f"{_path()}.new"
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with open(descriptor, "wb") as file:
        marshal.dump((__version__, seen, variables, _variables(variables), answers, watches or {}), file)
    os.replace(temporary, _path())


def discard() -> None:
    if os.path.exists(_path()):
        os.unlink(_path())


def answer_if_unchanged(arguments: list[str]) -> None:
    """Print the stamp's answer and exit, if it has one that still holds."""
    if os.environ.get("AGENT_SYNC_ACTIVE") == "1":  # an agent that we started has fired a hook
        sys.exit(0)
    if sys.stdout.isatty() or "FORCE_COLOR" in os.environ or "CLICOLOR_FORCE" in os.environ:  # the answers are plain
        return
    try:
        with open(_path(), "rb") as file:
            version, seen, names, variables, answers, watches = marshal.loads(file.read())
    except (OSError, ValueError, EOFError, TypeError):
        return
    if version != __version__ or tuple(arguments) not in answers or variables != _variables(names):
        return
    watched = [*seen.items(), *watches.get(tuple(arguments), {}).items()]
    if all(signature(path) == expected for path, expected in watched):
        code, output = answers[tuple(arguments)]
        sys.stdout.write(output)
        sys.exit(code)
