"""What each file's block should hold."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from syncmill.sync import block
from syncmill.sync.instructions.canon import section_text, sections
from syncmill.sync.instructions.conditional import preamble
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.records import USER, Entry, Rule, Written
from syncmill.sync.targets import CANON, InstalledTarget
from syncmill.system.text import slug

# Claude reads only so much of a project's MEMORY.md.
_INDEX_LINES, _INDEX_CHARACTERS = 200, 25_000
_MARKER_LINES, _MARKER_CHARACTERS = 4, 120


class Output(NamedTuple):
    path: str
    target: str
    entries: Sequence[Entry]
    project: str = USER
    rule: Rule | None = None
    preamble: str = ""
    """What a new file starts with."""
    max_characters: int | None = None
    max_lines: int | None = None


class Update(NamedTuple):
    """One file's block, as it is and as it should be."""

    path: str
    old: block.Parts
    body: str
    written: Written
    displaced: str = ""
    """What was typed into the block with a secret in it. It moves to just after the block."""
    preamble: str = ""

    @property
    def is_stale(self) -> bool:
        has_new_condition = bool(self.body and self.written.preamble) and self.written.preamble != self.preamble
        return (
            has_new_condition
            or self.old.body != self.body
            or self.old.is_edited
            or bool(self.old.block) != bool(self.body)
        )


def _wants(place: InstalledTarget, entry: Entry, loaded: set[str]) -> bool:
    if entry.id in loaded or (entry.stands_for and loaded.issuperset(entry.stands_for)):
        return False
    return (not entry.only or place.name in entry.only) and place.name not in entry.skip


def outputs_for(
    place: InstalledTarget, canon: Sequence[Entry], loaded: set[str], projects: Projects
) -> Iterator[Output]:
    """Where an entry has no safe place in a tool, it is not written there."""
    target = place.target
    groups: defaultdict[tuple[str, Rule | None], list[Entry]] = defaultdict(list)
    for entry in canon:
        if _wants(place, entry, loaded):
            groups[entry.project, entry.rule].append(entry)
    yield Output(
        place.file,
        place.name,
        groups.pop((USER, None), []),
        preamble=target.preamble,
        max_characters=target.max_characters,
    )
    for (project, rule), entries in groups.items():
        if rule and not project and target.conditional and (front := preamble(target.conditional[0], rule)):
            name = "syncmill-" + re.sub(r"[^\w-]", "_", rule.name)
            path = os.path.join(place.directory, target.conditional[1].format(name=name))
            yield Output(path, place.name, entries, rule=rule, preamble=front)
        elif not rule:
            limits = (_INDEX_CHARACTERS, _INDEX_LINES) if place.name == "claude" else (None, None)
            for channel in project_files(place, project, projects):
                yield Output(channel, place.name, entries, project, max_characters=limits[0], max_lines=limits[1])


def project_files(place: InstalledTarget, project: str, projects: Projects) -> list[str]:
    pattern = place.target.project_file or ""
    # Outside git there is no way to keep a file from a later `git add`.
    if not pattern or ("{root}" in pattern and project not in projects.checkouts):
        return []
    # Gemini keeps a memory for each directory that it has been started in.
    started_in = projects.gemini_names.items() if "{gemini}" in pattern else [(project, "")]
    names = [
        name for directory, name in started_in if directory == project or projects.of_directory(directory) == project
    ]
    return [
        os.path.join(place.directory, pattern.format(slug=slug(project), gemini=name, root=project)) for name in names
    ]


class Fitter:
    """Renders blocks. Most targets get the same sections, so each is rendered once."""

    def __init__(self) -> None:
        self._rendered: dict[tuple[str, ...], str] = {}

    def fit(self, output: Output, outside: str) -> tuple[str, list[Entry], list[str]]:
        """The body and its entries, and the headings of the whole sections that there was no room for."""
        characters = (output.max_characters or 1 << 62) - len(outside) - _MARKER_CHARACTERS
        lines = (output.max_lines or 1 << 62) - outside.count("\n") - _MARKER_LINES
        texts, kept, left_out = [], [], []
        for heading, entries in sections(output.entries).items():
            key = (heading, *(entry.id for entry in entries))
            text = self._rendered.get(key) or self._rendered.setdefault(key, section_text(heading, entries))
            height = text.count("\n") + 2
            # A line end may take two characters.
            width = len(text) + 2 + height * ("\r\n" in outside)
            if width > characters or height > lines:
                left_out.append(heading)
                continue
            characters, lines = characters - width, lines - height
            texts.append(text)
            kept += entries
        return "\n\n".join(texts), kept, left_out


def merged(outputs: Sequence[Output]) -> Mapping[str, Output]:
    """By real path. Tools that share a file get what they all may have, within the least limit."""
    by_file: dict[str, Output] = {}
    for output in outputs:
        path = os.path.realpath(output.path)
        if (other := by_file.get(path)) and other.target != CANON:
            shared = {entry.id for entry in output.entries}
            limit = min(filter(None, (other.max_characters, output.max_characters)), default=None)
            output = other._replace(
                entries=[entry for entry in other.entries if entry.id in shared], max_characters=limit
            )
        by_file[path] = output
    return by_file
