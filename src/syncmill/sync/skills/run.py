"""One sync of skills, commands and subagents, or the installing or removing of our own skill."""

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.state.project import open_database
from syncmill.sync.skills.copies import load_owned
from syncmill.sync.skills.plan import SkillPlan
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem


def sync_skills(settings: SyncSettings, *, dry_run: bool, bundled: bool | None = None) -> SkillPlan:
    """Plan the copies and, unless it is a dry run, make them. `bundled` is as for SkillPlan."""
    database = open_database()
    if dry_run:
        return _plan(database, settings, bundled)
    with writing(database) as writer:
        plan = _plan(database, settings, bundled)
        plan.carry_out(writer)
    return plan


def _plan(database: Database, settings: SyncSettings, bundled: bool | None) -> SkillPlan:
    plan = SkillPlan(settings, load_owned(database), bundled=bundled)
    if bundled and not plan.chosen:
        raise Problem("no such agent is installed", "`syncmill sync targets` shows where each is looked for.")
    return plan
