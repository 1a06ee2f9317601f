"""When two entries are the same: they have the same words, under the same headings and lead-ins."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile

from syncmill.sync.records import Rule, digest, plain
from syncmill.sync.targets import BUILT_IN
from syncmill.system.places import home_directory
from syncmill.system.text import path_name

NOTES = "Notes"
"""The label of notes, and of what was typed under a title of its own."""
UNFILED = "Shared memory"
"""The label of the sections that belong to no source."""
CONTINUED = "This file, continued"
"""How the heading starts that ends a block, where the file's own text goes on after it."""

_TOOLS = [target.name for target in BUILT_IN]
_FILE = r"\S*[./]\S*|\S*/.*\.\w+|.*\.md"
_LABEL = re.compile(
    rf"{NOTES}|{UNFILED}|{CONTINUED}.*|From (?:{'|'.join(_TOOLS)}|{_FILE})|Memories from \S+|Pack \S+: .*"
)
_KINDS_OF_FILE = {"instructions", "rules", "guidelines"}
_TOOL_WORDS = {*_TOOLS, "kimi", "agent", "agents"}
_TITLE_WORDS = {
    *_KINDS_OF_FILE,
    *_TOOL_WORDS,
    *"anthropic openai google github".split(),
    *"preferences settings setup guide guidance notes file".split(),
    *"my the for md code cli ai coding agent agents assistant user global personal".split(),
    *"context memory config configuration".split(),
}
_SIGN = re.compile(r"[^\w\s.*`:,()/~'\u2019\u2013\u2014-]")
_DEEPEST_HEADING = 6
_SHORT_WORDS = 3
_SHORT_CHARACTERS = 12


def is_label(heading: str) -> bool:
    """True for a heading of ours, which only says where the text under it is from."""
    return _LABEL.fullmatch(heading) is not None


def is_mere_title(heading: str) -> bool:
    """True for a heading such as `CLAUDE.md` or `Global instructions`, which says only what kind of file this is."""
    words = re.findall(r"[^\W_]+", re.sub("['\u2019]s\\b", "", heading.lower()))
    if not words or _SIGN.search(heading):  # a sign such as a cross may well be a ban
        return False
    return _TITLE_WORDS.issuperset(words) and (len(words) > 1 or words[0] in _KINDS_OF_FILE)


@lru_cache(maxsize=1024)
def meaning(context: tuple[str, ...]) -> tuple[str, ...]:
    """Reduce headings and lead-ins to what they say, so that they can be compared."""
    headings = list(dropwhile(is_label, context))
    # A tool's bare name is only the file's title at the top. Further down, it says which tool a rule is about.
    if headings and headings[0].lower() in _TOOL_WORDS:
        del headings[0]
    said = dropwhile(lambda text: is_label(text) or is_mere_title(text), headings)
    return tuple(map(plain, said))


def entry_key(text: str, context: tuple[str, ...], rule: Rule | None, section: str) -> str:
    """Make the key that is the same for the same words under the same headings and lead-ins, which are the `context`.

    A memory of a word or two means something only in its `section`.
    """
    words = plain(text)
    position = "\n".join(meaning(context))
    is_short = len(words.split()) < _SHORT_WORDS and len(words) < _SHORT_CHARACTERS
    if is_short and not position and section.startswith("Memories from "):
        position = f"{section}0"
    return digest(words, position, rule.name if rule else "")


def portable(path: str, links_from: str = "") -> str:
    """Write a path so that it is the same on every machine: from `~`, or else from the directory `links_from`."""
    if links_from:
        return path_name(os.path.relpath(path, links_from))
    home = home_directory()
    for prefix in (home, os.path.realpath(home)):
        if path.startswith(f"{prefix}/"):
            return path_name("~" + path.removeprefix(prefix))
    return path_name(path)


def label_of(path: str, links_from: str = "") -> str:
    """Make the heading under which a file's text is rendered."""
    name = portable(path, links_from) if os.path.isabs(path) else path
    return " ".join(["From", *name.split()])


def one_line(text: str) -> str:
    """Turn a lead-in into the text of a heading."""
    return " ".join(re.sub(r"^\s*[-*+] ", "", text).split())


def nested(headings: Sequence[str]) -> tuple[str, ...]:
    """Join the headings that lie deeper than Markdown has levels for."""
    if len(headings) <= _DEEPEST_HEADING:
        return tuple(headings)
    last = _DEEPEST_HEADING - 1
    return (*headings[:last], " / ".join(headings[last:]))
