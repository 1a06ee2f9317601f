"""Changing a settings file, and keeping its comments and order."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from syncmill.system import files
from syncmill.system.problem import Problem


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """Yield a settings file as a tomlkit document, and write it back afterwards."""
    if path.is_symlink() and not path.resolve().is_relative_to(path.parent):
        raise Problem(f"{path} is a link that leaves the repository", "Edit the file that it leads to by hand.")
    text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    yield document
    newline = "\r\n" if "\r\n" in text else "\n"
    files.replace(path, tomlkit.dumps(document).replace("\n", newline).encode())
