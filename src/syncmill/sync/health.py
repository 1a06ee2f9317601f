"""How the whole set-up stands: the text, and with it the skills, the servers and the hooks. Nothing is written."""

import os
from dataclasses import dataclass
from pathlib import Path

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk
from syncmill.sync.hooks.unread import unread_notices
from syncmill.sync.hooks.upkeep import HookReport, report_hooks
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.mcp.locations import select_locations
from syncmill.sync.mcp.report import ServerReport, report_servers
from syncmill.sync.skills.report import SkillReport, report_skills
from syncmill.system.problem import Problem
from syncmill.system.text import count

_SKILLS_SYNC = "syncmill sync skills sync"
_MCP_SYNC = "syncmill sync mcp sync"


@dataclass(frozen=True)
class Health:
    """A plan for the text, and the checks of everything else."""

    plan: SyncPlan
    checks: list[SetupCheck]
    unread: list[str]
    """What hooks and timers had to say, as notices."""
    hooks: HookReport
    disks: list[Disk] | None
    """All else that the checks looked at, or None if they rest on something that the stamp cannot watch."""

    @property
    def passes_status(self) -> bool:
        return self.plan.is_ok and not any(check.is_fault and not check.doctor_only for check in self.checks)

    @property
    def passes_doctor(self) -> bool:
        return self.plan.is_ok and not any(check.is_fault for check in self.checks)


def examine(database: Database, plan: SyncPlan) -> Health:
    """Check the skills, the servers and the hooks, under the plan's settings."""
    unread = unread_notices(database, [*plan.notices, *plan.problems])
    hooks = report_hooks(database, plan.settings)
    try:
        skills = report_skills(database, plan.settings)
        servers = report_servers(database, plan.settings)
    except Problem as problem:
        check = SetupCheck("servers", "problem", f"they cannot be checked: {problem.cause}", _MCP_SYNC)
        return Health(plan, [check, *hooks.checks], unread, hooks, disks=None)

    checks = [*_skill_checks(skills, plan.disk), *_server_checks(servers, plan.disk), *hooks.checks]
    if hooks.has_cron or skills.disk is None or servers.disk is None:
        return Health(plan, checks, unread, hooks, disks=None)
    _watch_skill_folders(skills.disk)
    if servers.servers:
        _watch_server_files(servers.disk, plan.settings)
    return Health(plan, checks, unread, hooks, [skills.disk, servers.disk])


def _watch_skill_folders(disk: Disk) -> None:
    """Have the stamp watch each folder of a skill that was read, so that a new file in one is seen too."""
    folders = {os.path.dirname(path) for path in disk.seen}
    skills = {Path(folder) for folder in folders if f"{folder}/SKILL.md" in disk.seen}
    for folder in folders:
        for path in (Path(folder), *Path(folder).parents):
            if path in skills or not skills.isdisjoint(path.parents):
                disk.exists(str(path))


def _watch_server_files(disk: Disk, settings: SyncSettings) -> None:
    """Have the stamp watch each file in which a tool may keep servers, whether or not it exists."""
    for location in select_locations(disk, settings):
        for path in location.paths:
            disk.exists(path)


def _skill_checks(report: SkillReport, disk: Disk) -> list[SetupCheck]:
    doctor_only = not report.in_use
    checks = []
    for step in report.stale:
        text = f"{disk.short(step.path)}: to {step.action}"
        checks.append(SetupCheck("skills", "stale", text, _SKILLS_SYNC, doctor_only))
    checks += [SetupCheck("skills", "problem", problem, _SKILLS_SYNC, doctor_only) for problem in report.problems]
    if report.copies and not checks:
        checks.append(SetupCheck("skills", "ok", "every copy is up to date"))
    return checks


def _server_checks(report: ServerReport, disk: Disk) -> list[SetupCheck]:
    if not (report.servers or report.stale or report.disk is None):
        return []  # with no server to write, a tool's broken file is none of our business
    doctor_only = not report.in_use
    checks = []
    for step in report.stale:
        text = f"{disk.short(step.path)}: {step.server}: to {step.action}"
        checks.append(SetupCheck("servers", "stale", text, _MCP_SYNC, doctor_only))
    for problem in report.problems:
        checks.append(SetupCheck("servers", "problem", " ".join(problem.split()), _MCP_SYNC, doctor_only))
    if not checks:
        checks.append(SetupCheck("servers", "ok", count(report.servers, "server")))
    return checks + [SetupCheck("servers", "notice", " ".join(notice.split())) for notice in report.notices]
