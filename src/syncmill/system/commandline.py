"""Commands from settings, which run without a shell."""

import re
import shlex

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"[|&;<>`\n]+|\$[({A-Za-z_]")


def split(command: str) -> tuple[dict[str, str], list[str]]:
    """Return the leading NAME=value words and the argv, or raise ValueError.

    Shell syntax is refused: passed on as arguments, `true && false` would succeed.
    """
    words = shlex.split(command)
    if operator := _OPERATOR.search(_QUOTED.sub("", command.strip())):
        raise ValueError(f"{operator[0]!r} needs a shell")
    variables = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    if not words or "\0" in command:
        raise ValueError("it names no program")
    return variables, words
