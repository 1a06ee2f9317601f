"""How the whole set-up stands: the text, and with it the skills, the servers and the hooks. Nothing is written."""

from dataclasses import dataclass

from syncmill.state.database import Database
from syncmill.sync.carry.record import kinds_in_use
from syncmill.sync.checks import SetupCheck
from syncmill.sync.disk import Disk
from syncmill.sync.everything.servers import check_imports
from syncmill.sync.hooks.unread import unread_notices
from syncmill.sync.hooks.upkeep import HookReport, report_hooks
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.mcp.report import ServerReport, report_servers
from syncmill.sync.skills.checks import SkillChecks, check_skills
from syncmill.system.problem import Problem
from syncmill.system.text import count

_MCP_SYNC = "syncmill sync mcp sync"


@dataclass(frozen=True)
class Health:
    """A plan for the text, and the checks of everything else."""

    plan: SyncPlan
    checks: list[SetupCheck]
    unread: list[str]
    """What hooks and timers had to say, as notices."""
    hooks: HookReport
    skills: SkillChecks
    disks: list[Disk] | None
    """All else that the checks looked at, or None if they rest on something that the stamp cannot watch."""

    @property
    def passes_status(self) -> bool:
        return self.plan.is_ok and not any(check.is_fault and not check.doctor_only for check in self.checks)

    @property
    def passes_doctor(self) -> bool:
        return self.plan.is_ok and not any(check.is_fault for check in self.checks)


def examine(database: Database, plan: SyncPlan, *, afresh: bool = False) -> Health:
    """Check the skills, the servers and the hooks, under the plan's settings. `afresh` trusts no earlier check."""
    unread = unread_notices(database, [*plan.notices, *plan.problems])
    hooks = report_hooks(database, plan.settings)
    skills = check_skills(database, plan.settings, afresh=afresh)
    try:
        servers = report_servers(database, plan.settings)
    except Problem as problem:
        servers = ServerReport(servers=0, stale=[], problems=[problem.cause], notices=[])

    disk = Disk()
    checks = [*skills.checks, *_server_checks(servers, plan.disk), *check_imports(database, plan.settings, disk)]
    checks += hooks.checks
    for kind in kinds_in_use(database):
        from syncmill.sync.carry.verbs import check_carried

        checks += check_carried(kind, database, plan.settings, disk)
    if hooks.has_cron or skills.disk is None or servers.disk is None:
        return Health(plan, checks, unread, hooks, skills, disks=None)
    return Health(plan, checks, unread, hooks, skills, [skills.disk, servers.disk, disk])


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
    for step in report.held:
        checks.append(SetupCheck("servers", "problem", f"not written: {step.about(disk)}", doctor_only=True))
    if not checks:
        checks.append(SetupCheck("servers", "ok", count(report.servers, "server")))
    return checks + [SetupCheck("servers", "notice", " ".join(notice.split())) for notice in report.notices]
