"""A command or a subagent in no tool's format, and what a writer makes of it."""

import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from syncmill.sync.skills.definition import Definition

DefinitionKind = Literal["command", "subagent"]

PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")
"""A name that every tool takes."""


class Portable(NamedTuple):
    """A command or a subagent, whichever tool it was made in."""

    kind: DefinitionKind
    name: str
    """A command's may have folders, as in `git/fix`. It is empty for a file that is no subagent, such as a README."""
    definition: Definition
    """In Claude Code's words, since those can say the most."""
    left_out: tuple[str, ...] = ()
    """The source's settings that have no such words. None of them is a restriction."""

    def unwritten(self, written: Collection[str]) -> tuple[str, ...]:
        """Name what is lost if only these of the definition's fields are written."""
        lowered = {key.lower() for key in written}
        return (*self.left_out, *(key for key in self.definition.fields if key not in lowered))


class Written(NamedTuple):
    """A definition in one tool's format."""

    files: dict[str, str]
    """Each text by its path below the tool's folder. Only a skill has more than one."""
    left_out: tuple[str, ...]
    """The settings and the listed tools that did not carry over. Without them it may do less, never more."""


def plain_name(words: str) -> str:
    """Make a name that every tool takes. It is empty if there is no Latin letter or digit to make it from."""
    return re.sub(r"[^a-z0-9_]+", "-", words.lower()).strip("-_")
