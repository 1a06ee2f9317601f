"""Planning a sync of a project, or its revert. Nothing is written here."""

import os
from pathlib import Path

from syncmill.sync.project import instructions
from syncmill.sync.project.copies import Destinations, edit_blocks, edit_files
from syncmill.sync.project.definitions import plan_definitions
from syncmill.sync.project.files import File, RepositoryFiles
from syncmill.sync.project.lock import LOCK, Choices, Lock, Record
from syncmill.sync.project.plan import ProjectPlan
from syncmill.sync.project.server_edits import edit_servers
from syncmill.sync.project.servers import plan_servers
from syncmill.sync.project.skills import plan_skills
from syncmill.sync.project.switches import note_what_stays
from syncmill.sync.project.tools import Kind, full_names, places_of
from syncmill.system.problem import Problem

_FOLDER_KINDS: tuple[Kind, ...] = ("rule", "skill", "command", "subagent")


def plan_project(
    directory: Path,
    *,
    only: tuple[str, ...] | None = None,
    also: tuple[str, ...] | None = None,
    skip: tuple[str, ...] | None = None,
    leave: tuple[str, ...] | None = None,
) -> ProjectPlan:
    """Work out every copy. A choice that is None stays as the lock has it."""
    files, lock = _open(directory)
    choices = Choices(
        only=full_names(lock.choices.only if only is None else only),
        also=full_names(lock.choices.also if also is None else also),
        skip=full_names(lock.choices.skip if skip is None else skip),
        leave=tuple(sorted(set(lock.choices.leave if leave is None else leave))),
    )
    plan = ProjectPlan(files, lock, choices)
    blocks = instructions.plan_instructions(plan)
    is_rule_undecided = instructions.hold_for_rules(plan)
    plan_servers(plan)
    plan_skills(plan)
    plan_definitions(plan, "command")
    plan_definitions(plan, "subagent")
    note_what_stays(plan)
    _plan_edits(plan, None if is_rule_undecided else blocks)
    return plan


def plan_revert(directory: Path) -> ProjectPlan:
    """Work out the removal of every copy, and of the lock."""
    files, lock = _open(directory)
    plan = ProjectPlan(files, lock, Choices())
    _plan_edits(plan, {})
    return plan


def _open(directory: Path) -> tuple[RepositoryFiles, Lock]:
    files = RepositoryFiles(directory)
    lock = Lock.read(files)
    for record in lock.records:
        if not _is_possible(record):
            raise Problem(f"{LOCK} calls {record.path} a copy, but none is ever written there", "Delete that line.")
    lock.records = [record for record in lock.records if not _has_become_original(files, record)]
    return files, lock


def _is_possible(record: Record) -> bool:
    """Whether sync could have written a record. A clone's lock is someone else's text, and must remove nothing else."""
    path = record.path
    if os.path.normpath(f"/{path}") != f"/{path}" or path.startswith("/") or "\0" in path + record.source:
        return False
    if record.kind == "server":
        return bool(record.name) and any(place.path == path for place in places_of("server"))
    if record.kind == instructions.KIND:
        return os.path.basename(path) in instructions.COPIED_AS
    return any(path.startswith(f"{place.path}/") for kind in _FOLDER_KINDS for place in places_of(kind))


def _has_become_original(files: RepositoryFiles, record: Record) -> bool:
    """Whether the team has turned things round, so that the former original only leads to the copy."""
    if files.is_link(record.source) and files.real(record.source) == record.path:
        return True
    return record.kind == instructions.KIND and instructions.imports_its_copy(files, record.source, record.path)


def _plan_edits(plan: ProjectPlan, blocks: dict[str, str] | None) -> None:
    destinations = Destinations(plan)
    edit_files(plan, destinations)
    if blocks is not None:
        edit_blocks(plan, instructions.blocks_present(plan), blocks)
    for place in places_of("server"):
        edit_servers(plan, place, destinations)
    if plan.new.text != plan.files.text(LOCK):
        plan.edit(LOCK, File(plan.new.text.encode()) if plan.new.text else None)
    destinations.add_notices()
