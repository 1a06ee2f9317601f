"""What AGENTS.md should say: its own text, a first one if it has none, and the rules in each tool's own files."""

import os
import re
from collections.abc import Iterator

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.instructions.canon import lacking
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.instructions.rendering import document
from syncmill.sync.link.folder import AGENTS, Folder
from syncmill.sync.link.statements import Statement, statement_of, statements
from syncmill.sync.markdown import normalised
from syncmill.sync.records import Entry
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.takeover.text import joined
from syncmill.sync.targets import BUILT_IN
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

IMPORT_LINE = re.compile(r"(?m)(?:^|(?<=\ufeff))@(?:\.\.?/)?AGENTS\.md[ \t]*(?:\r?\n|\Z)")

_FIRST_TEXT = "# Instructions for agents\n"


def plan_agents_file(folder: Folder, targets: set[str], *, importing: bool) -> str:
    """Plan AGENTS.md, and return the text that it will have."""
    try:
        old = folder.text(AGENTS)
    except Unreadable as fault:
        leads_to_outside_file = not folder.is_inside(AGENTS) and (folder.root / AGENTS).is_file()
        if leads_to_outside_file and not importing:
            return ""
        raise Problem(f"cannot use {AGENTS}: {fault}", "Make it a UTF-8 file of this project, and try again.") from None
    reasons = []
    if old is None:
        text, reason = _first_text(folder, targets)
        reasons.append(reason)
    else:
        text = old
    entries = _entries_to_import(folder, targets, _known_statements(folder, text)) if importing else []
    if entries:
        rules = document(entries) + "\n"
        text = joined(text, rules.replace("\n", line_end_of(text)))
        origins = dict.fromkeys(entry.origin for entry in entries)
        reasons.append(f"with the rules of {', '.join(origins)}")
    if text != old:
        folder.write(AGENTS, old, text, ", ".join(reasons))
    return text


def _first_text(folder: Folder, targets: set[str]) -> tuple[str, str]:
    """The text of a new AGENTS.md, which is that of CLAUDE.md if it can be shared, and a word on where it is from."""
    text = _shareable(folder, "CLAUDE.md") if "claude" in targets else ""
    text = IMPORT_LINE.sub("", text)
    if not normalised(text).strip():
        return _FIRST_TEXT, "new"
    secrets = SecretScanner().lines(normalised(text))
    if secrets:
        folder.notices.append(f"CLAUDE.md is not copied whole, since it has a secret ({min(secrets.values())})")
        return _FIRST_TEXT, "new"
    return text, "from CLAUDE.md"


def _shareable(folder: Folder, name: str) -> str:
    """A file's text if it may be copied into AGENTS.md, and otherwise none."""
    if folder.is_agents(name):
        return ""
    try:
        text = folder.text(name) or ""
    except Unreadable as fault:
        folder.notices.append(f"{name} is not copied: {fault}")
        return ""
    if text and folder.is_private(name):
        folder.notices.append(f"{name} is not copied: git ignores it")
        return ""
    return text


def _rules_files(folder: Folder, targets: set[str]) -> Iterator[str]:
    """The paths of these tools' own rules files in the project."""
    for target in BUILT_IN:
        if target.name not in targets:
            continue
        for pattern in target.project_rules:
            yield from filter(os.path.isfile, folder.disk.find(str(folder.root), pattern))


def _known_statements(folder: Folder, text: str) -> set[Statement]:
    """What AGENTS.md says, both as it is written and with its links as an import would write them."""
    context = Context(str(folder.root / AGENTS), AGENTS, "rules", links_from=str(folder.root))
    source = read_source(normalised(text), context, {}, lambda _: None)
    return statements(text) | set(map(statement_of, source.entries))


def _entries_to_import(folder: Folder, targets: set[str], known: set[Statement]) -> list[Entry]:
    """What the tools' own files say beyond the known statements, less secrets and conditional rules."""
    scanner = SecretScanner()
    entries = []
    for path in _rules_files(folder, targets):
        name = os.path.relpath(path, folder.root)
        text = normalised(IMPORT_LINE.sub("\n", _shareable(folder, name)))
        context = Context(path, name, "rules", links_from=str(folder.root))
        source = read_source(text, context, scanner.lines(text), lambda _: None)
        folder.notices += [f"held back a secret in {name}, {where}" for where in source.held_back]
        if source.stranded:
            folder.notices.append(f"in {name}, these lead nowhere from {AGENTS}: {name_some(source.stranded)}")
        if not all(entry.is_for_all for entry in source.entries):
            folder.notices.append(f"the conditional rules of {name} stay there, since {AGENTS} is always loaded")
        general = [entry for entry in source.entries if entry.is_for_all]
        entries += lacking(general, {entry.id for entry in general if statement_of(entry) in known})
        known.update(map(statement_of, general))
    return entries
