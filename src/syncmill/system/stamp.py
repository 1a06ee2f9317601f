"""Answering a sync that has nothing to do from `stat` alone. The entry point uses it, so it imports almost nothing."""

import marshal
import os
import sys

from syncmill import __version__
from syncmill.system.places import state_directory

Signature = tuple[int, int, int, int] | None


def signature(path: str) -> Signature:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if path.endswith("/"):  # only whether it is there
        return 0, 0, 0, 0
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _path() -> str:
    return os.path.join(state_directory(), "sync", "stamp")


def _variables(names: list[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in names or name.startswith(("AGENT_SYNC_", "SYNCMILL_"))
    }


def save(seen: dict[str, Signature], variables: list[str], answers: dict[tuple[str, ...], tuple[int, str]]) -> None:
    """`answers` gives the exit code and output of each command line, for as long as nothing that was seen changes."""
    with open(os.open(f"{_path()}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        marshal.dump((__version__, seen, variables, _variables(variables), answers), file)
    os.replace(f"{_path()}.new", _path())


def discard() -> None:
    if os.path.exists(_path()):
        os.unlink(_path())


def answer_if_unchanged(arguments: list[str]) -> None:
    """Exit, if the stamp has the answer."""
    if os.environ.get("AGENT_SYNC_ACTIVE") == "1":  # an agent that we started has fired a hook
        sys.exit(0)
    if sys.stdout.isatty() or "FORCE_COLOR" in os.environ or "CLICOLOR_FORCE" in os.environ:  # the answers are plain
        return
    try:
        with open(_path(), "rb") as file:
            version, seen, names, variables, answers = marshal.loads(file.read())
    except (OSError, ValueError, EOFError, TypeError):
        return
    applies = version == __version__ and tuple(arguments) in answers and variables == _variables(names)
    if applies and all(signature(path) == expected for path, expected in seen.items()):
        code, output = answers[tuple(arguments)]
        sys.stdout.write(output)
        sys.exit(code)
