"""The verbs of `sync` that only look: `status`, `diff`, `doctor` and `targets`."""

from pathlib import Path

import click

from syncmill.cli.output import print_json, say, table
from syncmill.cli.review import print_patch
from syncmill.cli.sync.options import TARGETS, with_sync_settings
from syncmill.cli.sync.report import finish, notes_lines, remark_lines, status_lines, takeover_lines
from syncmill.config.schema import Settings
from syncmill.sync.disk import Disk, is_writable
from syncmill.sync.instructions.fallback import model_name, usable_models
from syncmill.sync.instructions.plan import SyncPlan, plan_sync
from syncmill.sync.targets import locate_all
from syncmill.system.problem import Problem
from syncmill.views.sync import block_diff, target_documents


@click.command("status")
@with_sync_settings(*TARGETS)
def status_verb(settings: Settings, as_json: bool) -> None:
    """Exit 1 if a sync would change anything, or the canon is over its budget."""
    plan = plan_sync(settings)
    finish(plan, status_lines(plan), as_json, failed=not plan.is_ok)


@click.command("diff")
@with_sync_settings(*TARGETS)
def diff_verb(settings: Settings, as_json: bool) -> None:
    """Show what a deterministic sync would change, and exit 1 if anything."""
    plan = plan_sync(settings)
    patch = "".join(map(block_diff, plan.stale))
    if not as_json:
        print_patch(patch.encode(errors="replace"))
    lines = [*notes_lines("stale", plan), *remark_lines((), plan.problems)]
    lines += takeover_lines("stale", plan, plan.handovers)
    finish(plan, lines, as_json, failed=plan.is_stale, diff=patch)


def _unwritable(plan: SyncPlan) -> list[str]:
    """A line on each file that a sync could not change."""
    nearest_existing = {
        each.path: next(filter(Path.exists, [Path(each.path), *Path(each.path).parents])) for each in plan.updates
    }
    return [
        f"{plan.disk.short(path)} cannot be written"
        for path, existing in nearest_existing.items()
        if not is_writable(existing)
    ]


@click.command("doctor")
@with_sync_settings(*TARGETS)
def doctor_verb(settings: Settings, as_json: bool) -> None:
    """Check the targets, the stores, the budget and the synthesizer."""
    plan = plan_sync(settings)
    plan.notices += [
        f"{place.name} reads {plan.disk.short(place.file)}, which hides its usual file"
        for place in plan.selected
        if place.shadowed
    ]
    try:
        models = [*map(model_name, usable_models(settings))]
        plan.notices.append(f"synthesizer: {', '.join(models) or 'deterministic'}")
    except Problem as problem:
        plan.problems.append(problem.cause)
    plan.problems += _unwritable(plan)
    finish(plan, status_lines(plan), as_json, failed=not plan.is_ok)


@click.command("targets")
@with_sync_settings()
def targets_verb(settings: Settings, as_json: bool) -> None:
    """List the agents that sync knows, and which are installed."""
    disk = Disk()
    targets = target_documents(locate_all(disk, settings.sync))
    if as_json:
        print_json(targets)
        return
    rows = [
        (
            each["name"],
            "installed" if each["installed"] else "absent",
            "confirmed" if each["confirmed"] else "not run",
            disk.short(each["path"]),
            each["project_facts"],
        )
        for each in targets
    ]
    table(("TARGET", "STATE", "ROW", "FILE", "PROJECT FACTS"), rows)
    say("\nconfirmed: the tool was run, and the text reached its model. not run: from its documents or source.")
