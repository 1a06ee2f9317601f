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
from syncmill.sync.targets import CANON, InstalledTarget, RuleStyle
from syncmill.system.text import slug

# Claude reads only so much of a project's MEMORY.md.
_INDEX_LINES = 200
_INDEX_CHARACTERS = 25_000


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
        gains_or_loses_block = bool(self.old.block) != bool(self.body)
        return has_new_condition or gains_or_loses_block or self.old.body != self.body or self.old.is_edited

    @property
    def leaves_nothing(self) -> bool:
        """True if the file will have neither a block nor any text of its own."""
        return not self.body and not (self.old.before + self.old.after).strip()


def outputs_for(
    tool: InstalledTarget, canon: Sequence[Entry], loaded: set[str], projects: Projects
) -> Iterator[Output]:
    """Share the canon out among a tool's files, less the `loaded` entries that it has without us.

    Where an entry has no safe place in a tool, it is not written there.
    """
    groups: defaultdict[tuple[str, Rule | None], list[Entry]] = defaultdict(list)
    for entry in lacking(canon, loaded):
        if _wants(tool, entry):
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


def _wants(tool: InstalledTarget, entry: Entry) -> bool:
    if entry.only and tool.name not in entry.only:
        return False
    return tool.name not in entry.skip


def _project_outputs(
    tool: InstalledTarget, project: str, entries: Sequence[Entry], projects: Projects
) -> Iterator[Output]:
    for path in project_files(tool, project, projects):
        output = Output(path, tool.name, entries, project)
        if tool.name == "claude":
            output = output._replace(max_characters=_INDEX_CHARACTERS, max_lines=_INDEX_LINES)
        yield output


def project_files(tool: InstalledTarget, project: str, projects: Projects) -> list[str]:
    """List the files through which a tool privately gets a project's facts."""
    pattern = tool.target.project_file
    if not pattern:
        return []
    # Outside git there is no way to keep a file from a later `git add`.
    if writes_in_checkout(tool.target) and project not in projects.checkouts:
        return []
    # Gemini keeps a memory for each directory that it has been started in.
    gemini_names = projects.gemini_names_of(project) if "{gemini}" in pattern else [""]
    return [
        os.path.join(tool.directory, pattern.format(slug=slug(project), gemini=name, root=project))
        for name in gemini_names
    ]


def _rule_outputs(tool: InstalledTarget, rule: Rule, entries: Sequence[Entry]) -> Iterator[Output]:
    """Yield the file for a conditional rule, if the tool can keep its condition."""
    if not tool.target.conditional:
        return
    style, pattern = tool.target.conditional
    front_matter = _condition_text(style, rule)
    if front_matter:
        name = "syncmill-" + re.sub(r"[^\w-]", "_", rule.name)
        path = os.path.join(tool.directory, pattern.format(name=name))
        yield Output(path, tool.name, entries, rule=rule, preamble=front_matter)


def _condition_text(style: RuleStyle, rule: Rule) -> str | None:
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
