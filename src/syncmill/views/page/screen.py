"""Keeping secrets, and the paths of this machine, off the page."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from syncmill.state.project import Project, open_home
from syncmill.system.secrets import environment_values, mask
from syncmill.system.text import printable, without_colors
from syncmill.workspaces.dependencies import Dependencies
from syncmill.workspaces.pool import pool_root

_SHORTEST_PIECE = 8
_ANY_HOME = r"(?<![\w.])/(?:home|Users)/[\w.-]+"


class Screen:
    def __init__(self, project: Project, checkouts: Collection[str], *, is_remote: bool) -> None:
        values = Dependencies(project, ()).secrets | environment_values(os.environ)
        # A summary holds one line, with its spaces closed up and any `=` taken off its ends.
        pieces = {" ".join(line.split()).strip("= ") for value in values for line in value.splitlines()}
        self._secrets = values | {piece for piece in pieces if len(piece) >= _SHORTEST_PIECE}
        places = {str(Path.home()): "~", str(open_home()): "$SYNCMILL_HOME"} | dict.fromkeys(checkouts, ".")
        places |= {os.path.realpath(path): name for path, name in places.items()}
        self._places = {path: name for path, name in places.items() if path != "/"}
        paths = "|".join(map(_pattern, sorted(self._places, key=len, reverse=True)))
        paths += f"|{_ANY_HOME}" if is_remote else ""  # we do not know where a worker's is
        workspace = rf"{re.escape(str(pool_root(project) / project.id))}/\d+/{re.escape(project.name)}"
        self._place = re.compile(rf"(?:({workspace})|{paths})(?![\w-])")

    def __call__(self, text: str) -> str:
        """Every line stays where it is. Cut the text only after this: part of a secret has no shape to be told by."""
        masked = mask(text, self._secrets, keep_lines=True)
        return printable(self._place.sub(lambda found: "." if found[1] else self._places.get(found[0], "~"), masked))

    def lines(self, text: str) -> list[str]:
        """Each is safe once it is screened by itself. That spares a large file the search for every shape."""
        spans_lines = "PRIVATE KEY" in text or any("\n" in each and each in text for each in self._secrets)
        return (self(text) if spans_lines else text.replace("\r\n", "\n")).split("\n")

    def output(self, text: str) -> str:
        """What a program printed."""
        return self(without_colors(text))

    def summary(self, text: str) -> str:
        """Text that may have been cut already, in the middle of a secret."""
        return re.sub(r"(?<!\S)\S+…", "…", self(text))


def _pattern(path: str) -> str:
    """A long path counts anywhere, as in `-I/home/me`. One like `/root` may be the end of `src/root`."""
    return re.escape(path) if path.count("/") > 1 else rf"(?<![\w.]){re.escape(path)}"
