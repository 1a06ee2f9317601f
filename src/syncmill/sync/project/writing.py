"""Carrying out a project's plan through the journal: every edit, with the lock, or none."""

import os
import stat
from collections.abc import Callable

from syncmill.journal.journal import Drift, Journal
from syncmill.journal.plan import Change, Content, Plan, is_directory, look, parents
from syncmill.state.project import open_database
from syncmill.sync.project.copies import require_writable
from syncmill.sync.project.files import File
from syncmill.sync.project.plan import ProjectPlan
from syncmill.sync.writer import SyncWriter, writing

_SUBJECT = "sync project"
_SHARED_MODE = 0o644
_EXECUTABLE = stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH


def carry_out(make_plan: Callable[[], ProjectPlan]) -> ProjectPlan:
    """Take the lock of sync, clear up after a killed one, and then make a plan and carry it out."""
    with writing(open_database()) as writer:
        journal = Journal(writer.database, directory=writer.directory / "project-journal")
        for entry in journal.entries(_SUBJECT):
            if os.path.isdir(entry.root):
                journal.recover(entry)
        journal.forget(_SUBJECT)
        plan = make_plan()
        if plan.edits:
            require_writable(plan)
            _back_up(plan, writer)
            with journal.plan(plan.files.root) as changes:
                _fill(changes, plan)
                journal.carry_out(changes, _SUBJECT, "apply")
            journal.forget(_SUBJECT)
    return plan


def _back_up(plan: ProjectPlan, writer: SyncWriter) -> None:
    """Keep each copy whose original has gone. It may have been moved there, and so be the only one."""
    for step in plan.steps:
        if step.action == "remove" and not plan.files.exists(step.subject.source):
            for path, edit in plan.edits.items():
                if edit.before and f"{path}/".startswith(f"{step.path}/"):
                    writer.keep_for_good(str(plan.files.root / path), edit.before.content)


def _fill(changes: Plan, plan: ProjectPlan) -> None:
    planned = {}
    for path, edit in plan.edits.items():
        name = os.fsencode(path)
        before = changes.keep(plan.files.root, name)
        found = changes.read(before) if before and before.kind == "file" else before
        if found != (edit.before.content if edit.before else None):
            raise Drift(name)
        after = None
        if edit.after:
            after = Content("file", _mode(before, edit.after), changes.keep_bytes(edit.after.content))
        planned[name] = Change(name, before, after)
    changes.set_changes(planned | _emptied_folders(changes, planned))


def _mode(before: Content | None, file: File) -> int:
    mode = before.mode if before else _SHARED_MODE
    if bool(mode & stat.S_IXUSR) == file.is_executable:
        return mode
    return mode | _EXECUTABLE if file.is_executable else mode & ~_EXECUTABLE


def _emptied_folders(changes: Plan, planned: dict[bytes, Change]) -> dict[bytes, Change]:
    """Plan the removal of the folders that hold nothing but removed files."""
    gone = {path for path, change in planned.items() if change.after is None}
    folders = {folder for path in gone for folder in parents(path)}
    removals = {}
    for folder in sorted(folders, reverse=True):  # the innermost first
        found = look(changes.root, folder)
        if not is_directory(found):
            continue
        names = os.listdir(changes.root / os.fsdecode(folder))
        if all(folder + b"/" + os.fsencode(name) in gone for name in names):
            removals[folder] = Change(folder, found, None)
            gone.add(folder)
    return removals
