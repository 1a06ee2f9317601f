"""What `sync apply`, `sync compact` and `sync doctor` do around a plan and a run."""

from pathlib import Path

from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import is_writable
from syncmill.sync.instructions.fallback import model_name, usable_models
from syncmill.sync.instructions.plan import SyncPlan, plan_sync
from syncmill.sync.instructions.run import Say, SyncRun, open_run, silent
from syncmill.sync.instructions.staging import push_back
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem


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
    return run, edited


def compact(
    settings: Settings, *, force: bool, jobs: int, keep_all: bool, say: Say = silent, beat: Say = silent
) -> SyncRun:
    """Have a model compact the canon, and sync."""
    if not usable_models(settings):
        raise Problem("compact needs a model", "Install claude or codex, or give `--synthesizer` a command.")
    with open_run(settings, say, beat) as run:
        run.compact(force=force, jobs=jobs, keep_all=keep_all)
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
