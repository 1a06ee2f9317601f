"""What each file's block should hold."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from syncmill.sync import block
from syncmill.sync.instructions.canon import lacking
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.records import USER, Entry, Rule, Written
from syncmill.sync.repository import writes_in_checkout
from syncmill.sync.targets import CANON, InstalledTarget, Pointer, RuleStyle

# Claude reads only so much of a project's MEMORY.md.
_INDEX_LINES = 200
_INDEX_CHARACTERS = 25_000


class Place(NamedTuple):
    """The file of a tool's general block: its usual one, or a channel."""

    path: str
    preamble: str = ""
    setting: str = ""
    pointer: Pointer | None = None
    other_readers: tuple[str, ...] = ()
    """The other installed tools that load this channel."""


class Output(NamedTuple):
    """The entries that one file should get, and how much room it has for them."""

    path: str
    target: str
    entries: Sequence[Entry]
    project: str = USER
    rule: Rule | None = None
    preamble: str = ""
    """What a new file starts with."""
    max_characters: int | None = None
    max_lines: int | None = None
    setting: str = ""
    """The key whose value the block is, if the file is TOML."""
    pointer: Pointer | None = None
    local_path: str = ""
    """Another name for the file, for where git can take this one."""
    is_in_checkout: bool = False

    @property
    def is_general(self) -> bool:
        return not (self.project or self.rule)


class Update(NamedTuple):
    """One file's block, as it is and as it should be."""

    path: str
    old: block.Parts
    body: str
    written: Written
    displaced: str = ""
    """What was typed into the block with a secret in it. It moves to just after the block."""
    preamble: str = ""
    setting: str = ""
    pointer: Pointer | None = None
    is_private: bool = False
    """Git must not be able to take the body."""
    must_tighten: bool = False
    """The file has readers that the body's sources do not have."""
    is_unprepared: bool = False
    """The file is not yet hidden from git, or its pointer is missing."""

    @property
    def is_stale(self) -> bool:
        if self.must_tighten or self.is_unprepared:
            return True
        has_new_condition = bool(self.body and self.written.preamble) and self.written.preamble != self.preamble
        gains_or_loses_block = bool(self.old.block) != bool(self.body)
        return has_new_condition or gains_or_loses_block or self.old.body != self.body or self.old.is_edited


def outputs_for(
    tool: InstalledTarget, canon: Sequence[Entry], loaded: set[str], projects: Projects
) -> Iterator[Output]:
    """Share the canon out among a tool's files, less the `loaded` entries that it has without us.

    Where an entry has no safe place in a tool, it is not written there.
    """
    groups: defaultdict[tuple[str, Rule | None], list[Entry]] = defaultdict(list)
    for entry in lacking(canon, loaded):
        if is_for(tool.name, entry):
            groups[entry.project, entry.rule].append(entry)

    general = groups.pop((USER, None), [])
    yield Output(
        tool.file, tool.name, general, preamble=tool.target.preamble, max_characters=tool.target.max_characters
    )
    for (project, rule), entries in groups.items():
        if not rule:
            yield from _project_outputs(tool, project, entries, projects)
        elif not project:
            yield from _rule_outputs(tool, rule, entries)


def is_for(target: str, entry: Entry) -> bool:
    """True unless the entry is kept from this target."""
    if entry.only and target not in entry.only:
        return False
    return target not in entry.skip


def _project_outputs(
    tool: InstalledTarget, project: str, entries: Sequence[Entry], projects: Projects
) -> Iterator[Output]:
    for path in project_files(tool, project, projects):
        output = Output(path, tool.name, entries, project, is_in_checkout=writes_in_checkout(tool.target))
        if tool.name == "claude":
            output = output._replace(max_characters=_INDEX_CHARACTERS, max_lines=_INDEX_LINES)
        yield output


def project_files(tool: InstalledTarget, project: str, projects: Projects) -> list[str]:
    """List the files through which a tool privately gets a project's facts."""
    pattern = tool.target.project_file
    if not pattern:
        return []
    if not writes_in_checkout(tool.target):
        return projects.stores.private_files(tool, project)
    # Outside git there is no way to keep a file from a later `git add`.
    return [pattern.format(root=project)] if project in projects.checkouts else []


def _rule_outputs(tool: InstalledTarget, rule: Rule, entries: Sequence[Entry]) -> Iterator[Output]:
    """Yield the file for a conditional rule, if the tool can keep its condition."""
    if not tool.target.conditional:
        return
    style, pattern = tool.target.conditional
    front_matter = condition_text(style, rule)
    if front_matter:
        name = "syncmill-" + re.sub(r"[^\w-]", "_", rule.name)
        path = os.path.join(tool.directory, pattern.format(name=name))
        local_path = os.path.join(tool.directory, pattern.format(name=f"{name}.local"))
        yield Output(path, tool.name, entries, rule=rule, preamble=front_matter, local_path=local_path)


def condition_text(style: RuleStyle, rule: Rule) -> str | None:
    """Write a rule's condition as a tool's front matter.

    Return None where the tool cannot say the same, since the rule must never become a wider one.
    """
    loads_by_description = bool(rule.description) and style in ("cursor", "continue")
    if not (rule.globs or loads_by_description):
        return None
    lines = []
    if loads_by_description:
        lines.append(f"description: {_as_json(rule.description)}")
    match style:
        case "claude":
            lines.append("paths:")
            lines += [f"  - {_as_json(glob)}" for glob in rule.globs]
        case "cursor":
            # Cursor takes quotes around its globs for a part of them.
            lines.append(f"globs: {','.join(rule.globs)}".rstrip())
            lines.append("alwaysApply: false")
        case "continue":
            if rule.globs:
                lines.append(f"globs: {_as_json(rule.globs)}")
            lines.append("alwaysApply: false")
        case "kiro":
            patterns = rule.globs[0] if len(rule.globs) == 1 else rule.globs
            lines.append("inclusion: fileMatch")
            lines.append(f"fileMatchPattern: {_as_json(patterns)}")
        case "copilot":
            lines.append(f"applyTo: {_as_json(','.join(rule.globs))}")
    return "\n".join(["---", *lines, "---", ""])


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def merged(outputs: Sequence[Output]) -> dict[str, Output]:
    """Key the outputs by real path. Tools that share a file get what they all may have, within the least limit."""
    by_file: dict[str, Output] = {}
    for output in outputs:
        path = os.path.realpath(output.path)
        other = by_file.get(path)
        if other and other.target != CANON:
            allowed = {entry.id for entry in output.entries}
            shared = [entry for entry in other.entries if entry.id in allowed]
            limit = min(filter(None, (other.max_characters, output.max_characters)), default=None)
            output = other._replace(entries=shared, max_characters=limit)
        by_file[path] = output
    return by_file
