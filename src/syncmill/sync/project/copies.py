"""Comparing each copy that is wanted with what is there, and with what was last written."""

import os
import re
from collections.abc import Collection

from syncmill.sync.disk import Unreadable, is_writable
from syncmill.sync.project.block import Parts
from syncmill.sync.project.differences import versions
from syncmill.sync.project.files import File, Files, digest_of
from syncmill.sync.project.lock import LOCK, Record
from syncmill.sync.project.plan import Action, Conflict, FileCopy, ProjectPlan, Step, Subject
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

_PERSONAL = "is left alone: it is your own, since git ignores it; move it aside, or `--skip` its tool"
_MERGE_CONFLICT = re.compile(rb"^<{7} .*^={7}\r?$.*^>{7} ", re.MULTILINE | re.DOTALL)


class Destinations:
    """Says where copies may be written."""

    def __init__(self, plan: ProjectPlan) -> None:
        self._plan = plan
        paths = [path for copy in plan.file_copies.values() for path in copy.files]
        paths += [path for path, _name in plan.server_copies]
        self._ignored = plan.files.ignored({*paths, LOCK})
        self._withheld: list[str] = []
        if paths and self._ignored.get(LOCK):
            raise Problem(f"git ignores {LOCK}, which every clone needs", f"Add `!{LOCK}` to .gitignore.")

    def allows(self, path: str, paths: Collection[str], *, is_personal: bool = False) -> bool:
        """Whether a copy may be at a path, with these files. If not, a notice says why."""
        files = self._plan.files
        parents = [parent for parent in (files.root / path).parents if parent.is_relative_to(files.root)]
        if files.is_link(path):
            self._plan.notice(f"{path} is not written: it is a link, or lies behind one")
        elif blocking := [parent for parent in parents if parent.is_file()]:
            self._plan.notice(f"{path} is not written: {blocking[0].relative_to(files.root)} is a file")
        elif any(self._ignored.get(name) for name in paths):
            self._withheld.append(path)
        elif is_personal:
            self._plan.problems.append(f"{path} {_PERSONAL}")
        else:
            return True
        return False

    def add_notices(self) -> None:
        plan = self._plan
        if self._withheld:
            plan.notice(f"these are not written, since .gitignore has them: {name_some(self._withheld, 5)}")
        if hidden := [path for path, edit in plan.edits.items() if edit.after and path in self._ignored]:
            plan.notice(f"your own ignore rules hide these, so add them with `git add -f`: {name_some(hidden, 5)}")


def subject_of(record: Record) -> Subject:
    return Subject(record.kind, record.name, record.source)


def edit_files(plan: ProjectPlan, destinations: Destinations) -> None:
    """Plan the edits of the copies that are whole files or folders."""
    recorded = [path for path, server in plan.records if not server]
    for path in sorted({*plan.file_copies, *recorded}):
        records = plan.records.get((path, ""), [])
        copy = plan.file_copies.get(path)
        if any(map(plan.is_undecided, records)):
            plan.new.records += records
            continue
        if copy and not destinations.allows(path, copy.files):
            copy = None
        if not (copy or records) or plan.files.is_link(path):
            continue
        try:
            _settle(plan, path, copy, records)
        except Unreadable as fault:
            plan.problems.append(f"{path} is left alone: {fault}")
            plan.new.records += records


def _settle(plan: ProjectPlan, path: str, copy: FileCopy | None, records: list[Record]) -> None:
    present = plan.files.at(path)
    wanted = copy.files if copy else {}
    subject = copy.subject if copy else subject_of(records[0])
    if present and not records:
        if plan.files.shared.keys().isdisjoint(present):
            plan.problems.append(f"{path} {_PERSONAL}")
        else:
            plan.notice(f"{subject} is not copied to {path}, since something else is there")
        return
    if digest_of(present) != digest_of(wanted):
        if present and _is_edited(present, records):
            plan.new.records += records
            texts = {path: _as_text(present, wanted)}
            if copy:
                texts[subject.source] = _as_text(wanted, present)
            report_edited(plan, records[0], texts, has_original=copy is not None)
            return
        for name in {*present, *wanted}:
            plan.edit(name, wanted.get(name))
        plan.steps.append(Step(_action(bool(present), bool(wanted)), path, subject))
    if copy:
        plan.new.records.append(Record(path, *subject, digest_of(wanted)))


def _is_edited(present: Files, records: list[Record]) -> bool:
    """Whether a copy is not as it was written. After a merge's conflict, both its sides are safe in git."""
    digests = {record.digest for record in records}
    is_merge = len(digests) > 1 and any(_MERGE_CONFLICT.search(file.content) for file in present.values())
    return not is_merge and digest_of(present) not in digests


def _action(is_present: bool, is_wanted: bool) -> Action:
    if not is_wanted:
        return "remove"
    return "update" if is_present else "add"


def _as_text(files: Files, other: Files) -> str:
    """Put in one text those of the files that the other side does not have just so."""
    texts = []
    for path, file in sorted(files.items()):
        if path not in other or digest_of({path: file}) != digest_of({path: other[path]}):
            mode = ", executable" if file.is_executable else ""
            texts.append(f"({os.path.basename(path)}{mode})\n{file.content.decode(errors='replace')}")
    return "\n".join(texts).replace("\r\n", "\n")


def report_edited(plan: ProjectPlan, record: Record, texts: dict[str, str], *, has_original: bool) -> None:
    """Report a copy that someone has edited, beside what its original would make of it."""
    copy = f"{record.path} has an edited copy of {subject_of(record)}"
    if has_original:
        text = f"{copy}; make the edit in {record.source}, then delete the copy and sync again"
    else:
        text = f"{copy}, which is no longer wanted; delete it, or to keep it, delete its line in {LOCK}"
    plan.conflicts.append(Conflict(text, versions(plan.scanner, texts)))


def edit_blocks(plan: ProjectPlan, present: dict[str, Parts], wanted: dict[str, str]) -> None:
    """Plan the edits of the blocks in the team's own files."""
    for path, parts in present.items():
        body = wanted.get(path, "")
        if parts.body == body and not parts.is_edited:
            continue
        if parts.is_edited and parts.body != body:
            text = f"the block in {path} was edited; move the edit out, then delete the block and sync again"
            plan.conflicts.append(Conflict(text, versions(plan.scanner, {path: parts.body, "the rules": body})))
            continue
        before = plan.files.read(path) or File(b"")
        plan.edit(path, before._replace(content=parts.with_body(body).encode()))
        plan.steps.append(Step(_action(bool(parts.body), bool(body)), path, Subject("block", "of rules", "rules")))


def require_writable(plan: ProjectPlan) -> None:
    """Raise Problem if a file that is to change is read-only. A rename would go through it."""
    for path, edit in plan.edits.items():
        if edit.before and not is_writable(plan.files.root / path):
            raise Problem(f"{path} is read-only", "Make it writable, or `--skip` its tool. Nothing was changed.")
