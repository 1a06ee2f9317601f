"""The projects in a repository, and what is guessed about each."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from syncmill.system.git import Git
from syncmill.system.regex import regex

# A manifest in one of these belongs to a sample or to someone else's code.
_NO_PROJECT = regex(
    r"(^|/)(\.[^/]+|tests?|__tests__|(__)?fixtures(__)?|testdata|e2e|examples?|samples?|templates?|docs?|benchmarks?"
    r"|vendor|third[_-]party|node_modules)(/|$)"
)


class Guess(NamedTuple):
    """Commands that may be the project's gate, and the reason to think so."""

    commands: list[str]
    because: str
    setup: Sequence[str] = ()
    """The installs that the lock files call for."""
    builds: Sequence[str] = ()
    """Commands that compile ignored files, which the tests may need before them."""

    @property
    def in_words(self) -> str:
        return "; ".join(self.commands)

    def with_builds(self) -> "Guess":
        """Return this guess with its builds as the gate's first commands."""
        if not self.builds:
            return self
        return self._replace(commands=[*self.builds, *self.commands], builds=())


class Subproject(NamedTuple):
    """One toolchain's project, at the root or in a folder."""

    folder: str
    guesses: list[Guess]
    """The likeliest first. It has none if it has no tests."""
    install: str | None = None
    """The frozen install that its lock file calls for."""
    is_installed: bool = False
    """The checkout holds packages for it, which a workspace with a set-up would not get a copy of."""


class Layout:
    """The files of a checkout that git does not ignore."""

    def __init__(self, root: Path) -> None:
        self.root = root
        listed = Git(root).records("ls-files", "-z", "-co", "--exclude-standard")
        self.files = set(map(os.fsdecode, listed))

    def folders_with(self, *names: str) -> list[str]:
        """List the folders that hold one of these manifests, the outer ones first. The root is the empty name."""
        folders = {os.path.dirname(path) for path in self.files if os.path.basename(path) in names}
        return sorted(folder for folder in folders if not _NO_PROJECT.search(folder))

    def has(self, folder: str, name: str) -> bool:
        return os.path.join(folder, name) in self.files

    def under(self, folder: str) -> list[str]:
        """List the files at any depth in a folder, by their paths from there."""
        prefix = os.path.join(folder, "")
        return sorted(path.removeprefix(prefix) for path in self.files if path.startswith(prefix))


def is_inside(folder: str, outer: str) -> bool:
    """True if a folder lies below another."""
    return PurePosixPath(outer) in PurePosixPath(folder).parents


def in_folder(folder: str, *alternatives: str) -> str:
    """Return one command that runs in a folder the first of these, and the next only if that fails."""
    script = " || ".join(alternatives)
    if folder:
        target = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
        script = f"cd {target} && ({script})" if len(alternatives) > 1 else f"cd {target} && {script}"
    elif len(alternatives) == 1:
        return script
    return f"sh -c {shlex.quote(script)}"
