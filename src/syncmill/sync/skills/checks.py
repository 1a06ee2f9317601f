"""The lines that `status` and `doctor` have on skills.

Reading and scanning every skill takes far longer than a sync of the text. So a sync keeps what was found, and that
serves until a path that was looked at, the settings, or the record of the copies changes.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill import __version__
from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk
from syncmill.sync.records import digest, load_part, save_part
from syncmill.sync.skills.copies import load_owned
from syncmill.sync.skills.report import SkillReport, report_skills
from syncmill.system.stamp import Signature

_PART = "skill checks"
_SKILLS_SYNC = "syncmill sync skills sync"


class SkillChecks(NamedTuple):
    """What was found, and what did the reading, unless the sources could not be read."""

    checks: list[SetupCheck]
    disk: Disk | None
    is_fresh: bool


class _Kept(Struct, frozen=True):
    """The checks that a sync made, with all that they rest on."""

    checks: list[SetupCheck]
    seen: dict[str, Signature]
    variables: list[str]
    digest: str


def _digest(database: Database, settings: SyncSettings, variables: list[str]) -> str:
    """Hash all that the checks rest on, but for the files."""
    values = [os.environ.get(name, "") for name in ("AGENT_SYNC_HOME", *variables)]
    # A hook names a synthesizer, which has no bearing on skills.
    bearing = replace(settings, synthesizer="deterministic")
    records = msgspec.msgpack.encode(load_owned(database), order="deterministic")
    return digest(__version__, repr(bearing), records, *values)


def check_skills(database: Database, settings: SyncSettings, *, afresh: bool) -> SkillChecks:
    """Say how the copies stand."""
    kept = None if afresh else load_part(database, _PART, _Kept)
    if kept and kept.digest == _digest(database, settings, kept.variables):
        disk = Disk()
        disk.variables += kept.variables
        for path in kept.seen:
            disk.exists(path)
        if disk.seen == kept.seen:
            return SkillChecks(kept.checks, disk, is_fresh=False)

    report = report_skills(database, settings)
    if report.disk:
        _watch_skill_folders(report.disk)
        for path in load_owned(database).kept:
            report.disk.exists(path)
    return SkillChecks(_skill_checks(report, Disk()), report.disk, is_fresh=True)


def keep_skill_checks(database: Database, settings: SyncSettings, found: SkillChecks) -> None:
    """Keep the checks for the next `check_skills`. The caller holds the lock."""
    if not (found.is_fresh and found.disk and found.disk.is_settled):
        return
    variables = sorted(set(found.disk.variables))
    kept = _Kept(found.checks, found.disk.seen, variables, _digest(database, settings, variables))
    with suppress(UnicodeEncodeError):  # JSON cannot hold a file's name that is not UTF-8
        save_part(database, _PART, kept)


def _watch_skill_folders(disk: Disk) -> None:
    """Have the stamp watch each folder of a skill that was read, so that a new file in one is seen too."""
    folders = {os.path.dirname(path) for path in disk.seen}
    skills = {Path(folder) for folder in folders if f"{folder}/SKILL.md" in disk.seen}
    for folder in folders:
        for path in (Path(folder), *Path(folder).parents):
            if path in skills or not skills.isdisjoint(path.parents):
                disk.exists(str(path))


def _skill_checks(report: SkillReport, disk: Disk) -> list[SetupCheck]:
    doctor_only = not report.in_use
    checks = []
    for step in report.stale:
        text = f"{disk.short(step.path)}: to {step.action}"
        checks.append(SetupCheck("skills", "stale", text, _SKILLS_SYNC, doctor_only))
    checks += [SetupCheck("skills", "problem", problem, _SKILLS_SYNC, doctor_only) for problem in report.problems]
    if checks and doctor_only:
        advice = "if you want none of them copied, set `skills = false` under `[sync]`"
        checks.append(SetupCheck("skills", "notice", advice, doctor_only=True))
    if report.copies and not checks:
        checks.append(SetupCheck("skills", "ok", "every copy is up to date"))
    return checks
