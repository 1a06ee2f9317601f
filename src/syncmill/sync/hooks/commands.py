"""Finding our commands in a tool's file, and reading those of 0.3.0, which hold one machine's paths.

JSON, TOML and the plugin all have the command as a quoted string, so every sync can look without parsing the file.
"""

import json
import re
import shlex
from contextlib import suppress
from itertools import dropwhile
from typing import NamedTuple

from syncmill.sync.hooks.snippets import MARK, Duties, duties_in

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_ASSIGNMENT = re.compile(r"\w+=")
_OLD_ENDING = f" sync --synthesizer deterministic >/dev/null || true {MARK}"


class FoundCommand(NamedTuple):
    """A command of ours, and where its quoted string lies in the file's text."""

    text: str
    start: int
    end: int

    @property
    def duties(self) -> Duties:
        return duties_in(self.text)

    @property
    def program(self) -> str:
        """The full path that it runs, if it is a command of 0.3.0."""
        return program_of(self._old_words)

    @property
    def variables(self) -> dict[str, str]:
        """The variables that it sets, if it is a command of 0.3.0."""
        assignments = [word.partition("=") for word in self._old_words]
        return {name: value for name, equals, value in assignments if equals}

    @property
    def _old_words(self) -> list[str]:
        return words_of(self.text) if self.text.endswith(_OLD_ENDING) else []


def words_of(command: str) -> list[str]:
    """Split a command as a shell would. One that no shell could split has no words."""
    try:
        return shlex.split(command)
    except ValueError:
        return []


def program_of(words: list[str]) -> str:
    """Find the program in the words of a sync by full path, after any variables. Any other command has none."""
    if words[:1] == ["/usr/bin/env"]:
        words = list(dropwhile(_ASSIGNMENT.match, words[1:]))
    runs_sync = words[1:2] == ["sync"] or words[1:5] == ["-P", "-m", "syncmill", "sync"]
    return words[0] if runs_sync and words[0].startswith("/") else ""


def commands_in(text: str) -> list[FoundCommand]:
    """List our commands in a settings file or a plugin. A line that is commented out has none."""
    found = []
    offset = 0
    for line in text.splitlines(keepends=True):
        if MARK in line and not line.lstrip().startswith(("#", "//")):
            for quoted in _STRING.finditer(line):
                command = _unquoted(quoted[0])
                if command.endswith(MARK):
                    found.append(FoundCommand(command, offset + quoted.start(), offset + quoted.end()))
        offset += len(line)
    return found


def _unquoted(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    return quoted[1:-1]  # a literal string of TOML


def with_command(text: str, found: FoundCommand, command: str) -> str:
    """Replace one command, and no other byte."""
    return text[: found.start] + json.dumps(command) + text[found.end :]
