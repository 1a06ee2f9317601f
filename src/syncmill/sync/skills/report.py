"""What `status` and `doctor` say of skills, commands and subagents. Nothing is written."""

import os
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.disk import Disk
from syncmill.sync.skills.copies import CopyStep, load_owned
from syncmill.sync.skills.plan import SkillPlan
from syncmill.system.problem import Problem


class SkillReport(NamedTuple):
    """How the copies stand."""

    in_use: bool
    """`skills sync` has copied something. Until then, `stale` and `problems` are what a first one would meet."""
    copies: int
    """How many copies are kept up."""
    stale: list[CopyStep]
    """What `skills sync` would add, update or remove."""
    problems: list[str]
    """What would make `skills sync` exit 1."""
    notices: list[str]
    disk: Disk | None = None
    """What did the reading, so that the stamp can watch every path. None if the sources could not be read."""


def report_skills(database: Database, settings: SyncSettings) -> SkillReport:
    """Compare the copies with their sources."""
    owned = load_owned(database)
    copies = len(owned.copies)
    in_use = any(os.path.isabs(copy.source) for copy in owned.copies.values())
    try:
        plan = SkillPlan(settings, owned)
    except Problem as problem:
        return SkillReport(in_use, copies, stale=[], problems=[problem.cause], notices=[])
    return SkillReport(in_use, copies, plan.steps, plan.problems, plan.notices, plan.disk)
