"""What each of the agents' own files says, in a form that is the same for its copies."""

import re
from functools import lru_cache
from typing import NamedTuple

from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.identity import meaning
from syncmill.sync.records import Entry, digest, plain
from syncmill.sync.targets import ALIASES, BUILT_IN

_TOOL_NAMES = "|".join([*(target.name for target in BUILT_IN), *ALIASES])
_TOOL_NAME = re.compile(rf"\b(?:{_TOOL_NAMES}|agents?)(?:\.md| code| cli)?\b", re.IGNORECASE)
_ORNAMENT = re.compile(r"^\d[\d.-]*[.)] |[-\u2013\u2014:.,()*_]")


def words_of(entry: Entry) -> str:
    """Return an entry's text as its file has it, less bullets and spacing."""
    return plain(entry.original or entry.text)


def statement_of(entry: Entry) -> str:
    """Make a key that an entry shares with its copy in another tool's file.

    People put each tool's name in the title of its copy, and each tool has its own name for a conditional rule.
    Over time, the headings of copies come to be numbered and punctuated differently.
    """
    titles = [_TOOL_NAME.sub("agent", title) for title in entry.headings[1:2]]
    headings = [_bare(heading) for heading in meaning((*titles, *entry.headings[2:]))]
    context = (*headings, *meaning(entry.leads))
    condition = repr((entry.rule.globs, entry.rule.description)) if entry.rule else ""
    return digest(words_of(entry), *context, entry.project, condition)


@lru_cache(maxsize=1024)
def _bare(heading: str) -> str:
    return " ".join(_ORNAMENT.sub(" ", heading).casefold().split())


class OwnFile(NamedTuple):
    """A file of instructions that a person wrote for some tools."""

    path: str
    readers: frozenset[str]
    entries: list[tuple[str, Entry]]
    """Each with its statement."""
    statements: frozenset[str]
    """Less those of the entries that only introduce others."""


def own_files(gatherer: Gatherer) -> dict[str, OwnFile]:
    """Key by path the gathered files that tools load as instructions. Memories, notes and packs are not among them."""
    files = {}
    for path, gathered in gatherer.gathered.items():
        readers = gatherer.readers.get(path)
        if readers and not gathered.store:
            entries = [(statement_of(entry), entry) for entry in gathered.entries if not entry.is_memory]
            statements = frozenset(statement for statement, entry in entries if not entry.is_lead)
            files[path] = OwnFile(path, frozenset(readers), entries, statements)
    return files
