"""What `sync`, `sync apply`, `sync compact` and `sync doctor` do around a plan and a run."""

from collections.abc import Callable, Sequence
from pathlib import Path

from syncmill.config.schema import Settings
from syncmill.state.database import Database
from syncmill.state.project import open_database
from syncmill.sync.disk import is_writable
from syncmill.sync.hooks.unread import forget_unread, is_attended, keep_unread, unread_notices
from syncmill.sync.hooks.upkeep import keep_hooks_up
from syncmill.sync.instructions.fallback import model_name, usable_models
from syncmill.sync.instructions.plan import SyncPlan, plan_sync
from syncmill.sync.instructions.run import Say, SyncRun, silent
from syncmill.sync.instructions.staging import push_back
from syncmill.sync.mcp.session import protect
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem


def sync_all(
    settings: Settings, say: Say, beat: Say, only_gather: str | None, when_settled: Callable[[Database, SyncPlan], None]
) -> SyncRun:
    """Sync, and keep the hooks up. If that leaves nothing to do, `when_settled` is called under the lock."""
    with writing(open_database()) as writer:
        run = SyncRun(writer, settings, say, beat, only_gather)
        run.sync()
        remarks = keep_hooks_up(writer, settings.sync, is_attended=is_attended())
        settled = run.settled_plan() if only_gather is None else None
        remarks += protect(writer, settings.sync, (settled or run.plan).disk)
        remarks += _pass_on(writer.database, run.plan, remarks, settled)
        if settled:
            when_settled(writer.database, settled)
    # Only now, since the settled plan may be this one, and the stamp must not repeat them.
    run.plan.notices += remarks
    return run


def _pass_on(
    database: Database, plan: SyncPlan, remarks: Sequence[str] = (), settled: SyncPlan | None = None
) -> list[str]:
    """Keep what a sync has to say if nobody is reading it. Otherwise, return what was kept for this reader."""
    said = [*remarks, *plan.notices, *plan.problems]
    if is_attended():
        unread = unread_notices(database, said)
        forget_unread(database)
        return unread
    # The next plan has these too, for as long as they hold.
    standing = settled.notices if settled else []
    keep_unread(database, [remark for remark in said if remark not in standing])
    return []


def plan_apply(settings: Settings, directory: Path) -> tuple[SyncPlan, list[str]]:
    """Plan a sync, and list the files that the staged edits would be written to."""
    plan = plan_sync(settings)
    edited, refused = push_back(plan, directory, None)
    plan.problems += refused
    return plan, edited


def apply_staged(
    settings: Settings, directory: Path, say: Say = silent, beat: Say = silent
) -> tuple[SyncRun, list[str]]:
    """Write the staged edits back, and sync. Return the run, and the files that were edited."""
    usable_models(settings)  # a wrong synthesizer must stop this before any edit is written
    with writing(open_database()) as writer:
        edited, refused = push_back(plan_sync(settings), directory, writer)
        run = SyncRun(writer, settings, say, beat)
        run.sync()
        run.plan.problems += refused
        run.plan.notices += _pass_on(writer.database, run.plan)
    return run, edited


def compact(
    settings: Settings, *, force: bool, jobs: int, keep_all: bool, say: Say = silent, beat: Say = silent
) -> SyncRun:
    """Have a model compact the canon, and sync."""
    if not usable_models(settings):
        raise Problem("compact needs a model", "Install claude or codex, or give `--synthesizer` a command.")
    with writing(open_database()) as writer:
        run = SyncRun(writer, settings, say, beat)
        run.compact(force=force, jobs=jobs, keep_all=keep_all)
        run.plan.notices += _pass_on(writer.database, run.plan)
    return run


def diagnose(settings: Settings) -> SyncPlan:
    """Plan a sync, and also check for hidden files, a usable synthesizer, and files that cannot be written."""
    plan = plan_sync(settings)
    for tool in plan.selected:
        if tool.shadowed:
            plan.notices.append(f"{tool.name} reads {plan.disk.short(tool.file)}, which hides its usual file")
    try:
        names = [model_name(model) for model in usable_models(settings)]
        plan.notices.append(f"synthesizer: {', '.join(names) or 'deterministic'}")
    except Problem as problem:
        plan.problems.append(problem.cause)
    for path in dict.fromkeys(update.path for update in plan.updates):
        if not is_writable(_nearest_existing(Path(path))):
            plan.problems.append(f"{plan.disk.short(path)} cannot be written")
    return plan


def _nearest_existing(path: Path) -> Path:
    return next(candidate for candidate in (path, *path.parents) if candidate.exists())
