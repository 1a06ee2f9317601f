"""The examples in documentation comments that Python and Rust run as tests."""

import re
from difflib import SequenceMatcher

from syncmill.system.regex import regex

_PYTHON_EXAMPLE = regex(r"""^[ \t]*>>> .*\n(?:(?![ \t]*(?:\"\"\"|'''|$)).*\n)*""", re.MULTILINE)
_RUST_EXAMPLE = regex(r"^[ \t]*//[/!] ?```.*\n(?:[ \t]*//[/!](?! ?```).*\n)*+[ \t]*//[/!] ?```.*\n", re.MULTILINE)


def with_examples_of(path: str, source: str, target: str) -> str:
    """Return the target's text with each example that the source has in another form put in that form."""
    example = _RUST_EXAMPLE if path.endswith(".rs") else _PYTHON_EXAMPLE
    wanted = example.findall(source)
    present = list(example.finditer(target))
    matcher = SequenceMatcher(None, [*map(_words, wanted)], [_words(found[0]) for found in present], autojunk=False)
    for change, first, last, start, end in reversed(matcher.get_opcodes()):
        if change != "replace":
            continue
        pairs = list(zip(wanted[first:last], present[start:end], strict=False))
        for text, found in reversed(pairs):
            target = target[: found.start()] + text + target[found.end() :]
    return target


def _words(example: str) -> str:
    return " ".join(example.split())
