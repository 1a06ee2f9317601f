"""What a deny rule means, whichever tool has it."""

import re
from typing import Literal, NamedTuple

from syncmill.sync.carry.dialect import NotKept, Original

_SHELL_SYNTAX = re.compile(r"""[|;&<>()`\\"'\x00-\x1f]|  """)


class Denial(NamedTuple):
    """The commands that may not be run, or the files that may not be read or edited."""

    action: Literal["Bash", "Read", "Edit"]
    pattern: str
    """Of a command, where `*` is any text, and a last ` *` is any arguments or none. Of files, a glob."""

    @property
    def prefix(self) -> str:
        """The words that a command starts with, if that is all that the rule says."""
        words = self.pattern.removesuffix(" *")
        return words if words != self.pattern and "*" not in words else ""

    def command_pattern(self) -> str:
        """Return the pattern, for a tool that can deny only commands. Raises NotKept."""
        if self.action != "Bash":
            raise NotKept("no rule there keeps both its file tools and its shell from a path")
        return self.pattern


def denied_command(text: str, pattern: str) -> Original[Denial]:
    """Take a rule about commands, unless its pattern depends on how a tool splits a command line."""
    if not pattern.strip() or _SHELL_SYNTAX.search(pattern):
        return Original(text, None, "tools differ in how they match quotes, pipes and other shell syntax")
    return Original(text, Denial("Bash", pattern.strip()))


def may_overlap(first: str, second: str) -> bool:
    """False only if no command can fit both patterns, judging by the text before their first wildcards."""
    starts = [re.split(r"[*?]", f"{pattern} ")[0] for pattern in (first, second)]
    shorter, longer = sorted(starts, key=len)
    return longer.startswith(shorter)
