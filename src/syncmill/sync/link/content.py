"""What AGENTS.md should say: its own text, a first one if it has none, and the rules in each tool's own files."""

import os
import re

from syncmill.sync.block import line_end_of
from syncmill.sync.disk import Unreadable
from syncmill.sync.instructions.canon import document
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.link.folder import AGENTS, Folder
from syncmill.sync.link.statements import Statement, outlined, statements, unsaid
from syncmill.sync.markdown import normalised
from syncmill.sync.records import Entry, plain
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.takeover.text import joined
from syncmill.sync.targets import BUILT_IN
from syncmill.system.problem import Problem

IMPORT_LINE = re.compile(r"(?m)(?:^|(?<=\ufeff))@(?:\.\.?/)?AGENTS\.md[ \t]*(?:\r?\n|\Z)")

_FIRST_TEXT = "# Instructions for agents\n"


def plan_agents_file(folder: Folder, targets: set[str], *, importing: bool) -> str:
    """Return the text that it will have."""
    try:
        old = folder.text(AGENTS)
    except Unreadable as fault:
        if not importing and not folder.is_inside(AGENTS) and (folder.root / AGENTS).is_file():
            return ""
        raise Problem(f"cannot use {AGENTS}: {fault}", "Make it a UTF-8 file of this project, and try again.") from None
    text, why = (old, "") if old is not None else _first_text(folder, targets)
    if importing and (entries := _native_entries(folder, targets, statements(text))):
        text = joined(text, (document(entries) + "\n").replace("\n", line_end_of(text)))
        why = ", ".join(filter(None, [why, f"with the rules of {', '.join(dict.fromkeys(e.origin for e in entries))}"]))
    if text != old:
        folder.write(AGENTS, old, text, why)
    return text


def _first_text(folder: Folder, targets: set[str]) -> tuple[str, str]:
    text = IMPORT_LINE.sub("", _shareable(folder, "CLAUDE.md") if "claude" in targets else "")
    if text and (secrets := SecretScanner().lines(normalised(text))):
        folder.notices.append(f"CLAUDE.md is not copied whole, since it has a secret ({min(secrets.values())})")
        return _FIRST_TEXT, "new"
    return (text, "from CLAUDE.md") if normalised(text).strip() else (_FIRST_TEXT, "new")


def _shareable(folder: Folder, name: str) -> str:
    try:
        text = "" if folder.is_agents(name) else folder.text(name) or ""
    except Unreadable as fault:
        folder.notices.append(f"{name} is not copied: {fault}")
        return ""
    if text and folder.is_private(name):
        folder.notices.append(f"{name} is not copied: git ignores it")
        return ""
    return text


def _native_entries(folder: Folder, targets: set[str], known: set[Statement]) -> list[Entry]:
    scanner, entries = SecretScanner(), []
    patterns = (pattern for target in BUILT_IN if target.name in targets for pattern in target.project_rules)
    for path in filter(os.path.isfile, (p for each in patterns for p in folder.disk.find(str(folder.root), each))):
        name = os.path.relpath(path, folder.root)
        text = normalised(IMPORT_LINE.sub("\n", _shareable(folder, name)))
        new = unsaid(text, known)
        said = {each.text for each in known} - {each.text for each in new}
        source = read_source(outlined(text), Context(path, name, "rules"), scanner.lines(text), lambda _: None)
        folder.notices += [f"held back a secret in {name}, {where}" for where in source.held_back]
        if not all(entry.is_for_all for entry in source.entries):
            folder.notices.append(f"the conditional rules of {name} stay there, since {AGENTS} is always loaded")
        taken = [entry for entry in source.entries if entry.is_for_all and plain(entry.text) not in said]
        texts = {plain(entry.text) for entry in taken}
        known |= {each for each in new if each.text in texts}
        entries += taken
    return entries
