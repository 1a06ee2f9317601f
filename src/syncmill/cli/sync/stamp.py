"""The answers that a sync leaves in its stamp."""

import os

from msgspec.structs import replace

from syncmill.cli.sync.report import as_text, status_lines, sync_lines
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.state.database import Database
from syncmill.sync.health import examine
from syncmill.sync.instructions.fallback import usable_models
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.skills.checks import keep_skill_checks
from syncmill.system import stamp


def leave_stamp(database: Database, plan: SyncPlan, settings: Settings) -> None:
    """Let the entry point answer the plain commands until something changes. The plan has nothing left to do."""
    unflagged = load(None).settings
    # Any flag but `--synthesizer` makes another plan than a plain command would.
    if replace(settings.sync, synthesizer=unflagged.sync.synthesizer) != unflagged.sync:
        return
    health = examine(database, plan)
    keep_skill_checks(database, plan.settings, health.skills)
    if not health.hooks.disk.is_settled:
        return

    nothing_to_do = (0, as_text(sync_lines(plan, [], health.unread)))
    answers: stamp.Answers = {
        ("--synthesizer", "deterministic"): nothing_to_do,
        ("--synthesizer=deterministic",): nothing_to_do,
    }
    has_no_model = unflagged.sync.synthesizer in ("auto", "deterministic") and not usable_models(unflagged)
    has_work_for_model = bool(plan.unfolded) or unflagged.sync.rewrite
    # Only a real sync marks as read what the hooks said.
    if (has_no_model or not has_work_for_model) and not health.unread:
        answers[()] = nothing_to_do
        if plan.unfolded:
            _watch_for_models(plan)

    variables = [*plan.disk.variables, *health.hooks.disk.variables]
    if plan.unfolded:
        variables.append("PATH")
    # Watched for `status` alone: Claude rewrites its file of servers all the time, and its hook must stay fast.
    for_status: dict[str, stamp.Signature] = {}
    if health.disks is not None and all(disk.is_settled for disk in health.disks):
        answers[("status",)] = (int(not health.passes_status), as_text(status_lines(health)))
        for disk in health.disks:
            for_status |= disk.seen
            variables += disk.variables
    stamp.save(health.hooks.disk.seen | plan.disk.seen, variables, answers, {("status",): for_status})


def _watch_for_models(plan: SyncPlan) -> None:
    """Make the stamp lapse when a CLI that could fold the memories is installed."""
    for folder in os.get_exec_path():
        plan.disk.exists(f"{folder}/claude")
        plan.disk.exists(f"{folder}/codex")
