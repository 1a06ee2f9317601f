"""Finding a test's definition in the text of its file, and telling how alike two definitions are."""

import re
from collections import Counter
from difflib import SequenceMatcher

from syncmill.system.regex import regex

_HEADER = regex(
    r"^[ \t]*(?:async )?def (test\w*)"  # Python
    r"|^func (Test\w*)"  # Go
    r"|#\[(?:\w+::)?test\b[^]\n]{0,200}\]\s*+(?:#\[[^]\n]{0,500}\]\s*+){0,20}(?:\w+ ){0,4}fn (\w+)"  # Rust
    r"|^[ \t]*(?:await )?[xf]?(?:t\.)?(?:it|test)(?:\.\w+)*\(\s*(?:'(.*?)'|\"(.*?)\"|`(.*?)`)(?=\s*[,)])",  # JavaScript
    re.MULTILINE,
)
_ASSERTION = regex(
    r"^(?![ \t]*(?:#|//)).*"
    r"(?:\bassert(?! (?:True|1)\b)|\bexpect\w*\(|\bt\.(?:Error|Fatal|Fail)|\braises\(|\brequire\.)",
    re.MULTILINE,
)
_SKIP = regex(
    r"(?:@|\b(?:mark|pytest|unittest|self|it|test|describe|t)\.)"
    r"(?:[sS]kip|xfail|expectedFailure|todo|only|fails|failing)"
    r"|SkipTest|importorskip|__test__ ?= ?False|#\[ignore|\bx(?:it|test|describe)\(|//go:build",
)
_RETURN = regex(r"return(?: None)?;?")
_WORD = regex(r"-?\d[\d.]*|\w+")
_CALL = regex(r"\b(\w+)\(")
_CALL_WITH_ARGUMENTS = regex(r"\b(?P<name>\w+)\((?P<arguments>[^()]{0,500})\)")
# Words that every test has, and that say nothing about what it tests.
_SCAFFOLDING = regex(
    r"assert\w*|expect|raises|throws|to[A-Z]\w*|self|t|if|Errorf?|Fatalf?|(?:strict|deep|deepStrict)?[eE]qual"
)
_COMPARED_WORDS_MAX = 2000


def find_definitions(text: str) -> dict[str, str]:
    """Return the source of each test in a file, by name. Tests of one name are joined."""
    definitions: dict[str, str] = {}
    for header in _HEADER.finditer(text):
        name = next(filter(None, header.groups()), "")
        definitions[name] = definitions.get(name, "") + _block(text, text.rfind("\n", 0, header.end()) + 1)
    return definitions


def _block(text: str, start: int) -> str:
    """Return the line that starts here, those indented under it, and the bracket that closes them."""
    lines: list[str] = []
    depth = None
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        line = text[start:end].rstrip()
        indent = len(line) - len(line.lstrip())
        if depth is None:
            depth = indent
        elif line and indent <= depth and not (indent == depth and line[indent] in ")]}"):
            break
        lines.append(line[min(depth, indent) :])
        start = end
    return "\n".join(lines).rstrip() + "\n"


def defined_name(test_name: str, definitions: dict[str, str]) -> str | None:
    """Find the definition that a runner's name for a test refers to."""
    name = re.sub(r" #\d+$", "", test_name)
    if " > " in name:
        title = name.rpartition(" > ")[2]
        return title if title in definitions else None
    words = re.findall(r"\w+", name.partition("[")[0].rpartition("::")[2])
    return next((word for word in reversed(words) if word in definitions), None)


def count_names(text: str) -> Counter[str]:
    return Counter(next(filter(None, groups), "") for groups in _HEADER.findall(text))


def count_assertions(text: str) -> int:
    return len(_ASSERTION.findall(text))


def count_skips(text: str) -> int:
    return len(_SKIP.findall(text))


def skipped_names(text: str) -> set[str]:
    """Name the tests that have a skip in their header or on the line above it."""
    names = set()
    for header in _HEADER.finditer(text):
        line_start = text.rfind("\n", 0, header.start()) + 1
        line_above = text.rfind("\n", 0, max(line_start - 1, 0)) + 1
        is_marker = text[line_above:line_start].lstrip().startswith(("@", "#["))
        if _SKIP.search(text, line_above if is_marker else line_start, header.end()):
            names.add(next(filter(None, header.groups()), ""))
    return names


def statements(definition: str) -> list[str]:
    """List the lines of a test below its header, without indentation, comments or lone brackets."""
    header, *lines = definition.splitlines() or [""]
    if not lines:  # the whole test is on one line
        lines = [re.sub(r"^.*?(?:\):|=>|\{)", "", header)]
    stripped = (line.strip() for line in lines)
    return [line for line in stripped if re.search(r"\w", line) and not line.startswith(("# ", "//"))]


def checks_nothing(definition: str) -> bool:
    """True if a test returns at once, or has neither an assertion nor a call that could hold one."""
    lines = statements(definition)
    if not lines or _RETURN.fullmatch(lines[0]):
        return True
    body = "\n".join(lines)
    return not count_assertions(body) and not _CALL.search(body)


def similarity(one: str, other: str) -> float:
    """Compare two pieces of test code word by word, from 0 to 1."""
    return SequenceMatcher(None, telling_words(one), telling_words(other), autojunk=False).ratio()


def calls(code: str) -> set[str]:
    """Return the names of the functions that a piece of test code calls."""
    return {name for name in _CALL.findall(code) if not _SCAFFOLDING.fullmatch(name)}


def inputs(code: str) -> set[str]:
    """Return the arguments, without spacing or quotes, that a piece of test code calls functions with."""
    found = set()
    for call in _CALL_WITH_ARGUMENTS.finditer(code):
        arguments = re.sub(r"""[\s'"`]""", "", call["arguments"])
        if arguments and not _SCAFFOLDING.fullmatch(call["name"]):
            found.add(arguments)
    return found


def telling_words(code: str) -> list[str]:
    """List the names and numbers in a piece of test code, but for those that every test has."""
    words = [word for word in _WORD.findall(code) if not _SCAFFOLDING.fullmatch(word)]
    return words[:_COMPARED_WORDS_MAX]
