"""Keeping secrets, and the paths of this machine, out of what other people will read."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from syncmill.state.project import Project, open_home
from syncmill.system.secrets import mask
from syncmill.system.text import printable, without_colors
from syncmill.workspaces.location import places_root, pool_root
from syncmill.workspaces.secrets import project_secrets
from syncmill.workspaces.surroundings import mirrored_path

_ANY_HOME = r"(?<![\w.])/(?:home|Users)/[\w.-]+"


class Screen:
    """Makes text fit to pass on: it masks secrets, shortens this machine's paths, and shows control characters."""

    def __init__(self, project: Project, checkouts: Collection[str], *, is_remote: bool) -> None:
        self._secrets = project_secrets(project)
        self._short_names = _short_names(checkouts)
        patterns = [_pattern(path) for path in sorted(self._short_names, key=len, reverse=True)]
        if is_remote:
            patterns.append(_ANY_HOME)  # we do not know where a worker's is
        workspace = _workspace_pattern(project, checkouts)
        self._local_path = re.compile(rf"(?:(?P<workspace>{workspace})|{'|'.join(patterns)})(?![\w-])")

    def __call__(self, text: str) -> str:
        """Screen a text. Every line stays where it is.

        Cut the text only after this: part of a secret has no shape to be told by.
        """
        masked = mask(text, self._secrets, keep_lines=True)
        return printable(self._local_path.sub(self._short_name, masked))

    def _short_name(self, found: re.Match[str]) -> str:
        return "." if found["workspace"] else self._short_names.get(found[0], "~")

    def lines(self, text: str) -> list[str]:
        """Split a text into lines, each of which is safe once it is screened by itself.

        The whole is screened only if a secret may span lines. That spares a large file the search for every shape.
        """
        has_long_secret = "PRIVATE KEY" in text or any("\n" in secret and secret in text for secret in self._secrets)
        if has_long_secret:
            return self(text).split("\n")
        return text.replace("\r\n", "\n").split("\n")

    def output(self, text: str) -> str:
        """Screen what a program printed, without its colours."""
        return self(without_colors(text))

    def summary(self, text: str) -> str:
        """Screen a text that may have been cut already, in the middle of a secret. The cut word is dropped."""
        return re.sub(r"(?<!\S)\S+…", "…", self(text))


def _short_names(checkouts: Collection[str]) -> dict[str, str]:
    """Map each local path that must not be shown to what stands in for it."""
    names = {str(Path.home()): "~", str(open_home()): "$SYNCMILL_HOME"}
    names |= dict.fromkeys(checkouts, ".")
    names |= {os.path.realpath(path): name for path, name in names.items()}
    names.pop("/", None)
    return names


def _workspace_pattern(project: Project, checkouts: Collection[str]) -> str:
    """Make the regular expression that finds the path of any of the project's workspaces."""
    places = places_root(project) / project.id
    roots = {str(places), str(pool_root(project) / project.id)}
    folders = {project.name, *(str(mirrored_path(Path(checkout), places)) for checkout in checkouts)}
    longest_first = sorted(folders, key=len, reverse=True)
    return rf"(?:{'|'.join(map(re.escape, roots))})/\d+/(?:{'|'.join(map(re.escape, longest_first))})"


def _pattern(path: str) -> str:
    """Make the regular expression that finds a path.

    A long path counts anywhere, as in `-I/home/me`. One like `/root` may be the end of `src/root`.
    """
    return re.escape(path) if path.count("/") > 1 else rf"(?<![\w.]){re.escape(path)}"
