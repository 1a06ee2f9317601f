"""Telling when a rival fails a test only because it lacks a name that the test's author made up."""

import re

from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex

_NAME = regex(r"[A-Za-z_]\w+")
# How languages say that a name does not exist.
_IS_MISSING = regex(
    r"has no attribute|does not have the attribute|cannot import name|No module named|is not defined"
    r"|unexpected keyword argument"  # Python
    r"|is not a (?:function|constructor)|does not (?:provide an export|exist)|Cannot find (?:module|name|package)"
    r"|has no exported member|Failed to (?:load url|resolve import)"  # JavaScript
    r"|undefined: |undefined \(type|unknown field"  # Go
    r"|cannot find (?:function|value|type|struct|macro|trait)|unresolved import|no (?:method|field|variant|function)\b"
    r"|is private"  # Rust
    r"|undefined method|uninitialized constant|cannot find symbol|symbol: "  # Ruby and Java
)
_QUOTED_PATH = regex(r"\(/[^)]*\)|(?:from|imported from) ['\"]?/\S*")


def invented_names(trees: Trees, base: str, commit: str, sources: list[str], task: str) -> set[str]:
    """Return the names that a patch's source files bring in, and that the task does not ask for."""
    before = [trees.files(base).get(path) for path in sources]
    after = [trees.files(commit).get(path) for path in sources]
    trees.preload([*before, *after])
    names: set[str] = set()
    for path, old, new in zip(sources, before, after, strict=True):
        names |= set(_NAME.findall(trees.text(new))) - set(_NAME.findall(trees.text(old)))
        if old is None:
            names.update(_NAME.findall(path.rpartition("/")[2].partition(".")[0]))
    return names - set(_NAME.findall(task))


def lacks_one_of(names: set[str], message: str) -> bool:
    """True if a failure's message says that one of these names does not exist."""
    for line in message.splitlines():
        complaint = _IS_MISSING.search(line)
        if complaint and names.intersection(_missing_names(line, complaint)):
            return True
    return False


def lacks_a_private_name(message: str) -> bool:
    """True if a failure's message says that a name with a leading underscore does not exist."""
    return lacks_one_of(set(re.findall(r"\b_[A-Za-z]\w*", message)), message)


def _missing_names(line: str, complaint: re.Match[str]) -> list[str]:
    """Pick the name that a complaint is about: the first quoted or plain one after it, or the last one before."""
    before = _NAME.findall(line[: complaint.start()])
    if complaint[0].startswith(("is ", "does not exist", "undefined (")):
        return before[-1:]
    rest = _QUOTED_PATH.sub("", line[complaint.end() :])
    quoted = re.search(r"['\"`]([^'\"`]+)['\"`]", rest)
    subject = quoted[1] if quoted else next(iter(rest.split()), "")
    names: list[str] = _NAME.findall(re.sub(r"\.[cm]?[jt]sx?$", "", subject))
    return names[-1:]
