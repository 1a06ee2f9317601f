"""The verbs of `sync` that only look: `status`, `diff`, `doctor` and `targets`."""

from typing import get_args

import click

from syncmill.cli.output import print_json, say, table
from syncmill.cli.review import print_patch
from syncmill.cli.sync.options import TARGETS, with_sync_settings
from syncmill.cli.sync.report import (
    doctor_lines,
    notes_lines,
    print_lines,
    print_report,
    remark_lines,
    status_lines,
    takeover_lines,
)
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.health import Health, examine
from syncmill.sync.instructions.plan import plan_sync
from syncmill.sync.instructions.routes import find_routes
from syncmill.sync.instructions.verbs import diagnose
from syncmill.sync.targets import locate_all
from syncmill.sync.targets.seen import Part
from syncmill.views.sync import TargetView, block_diff, health_status, target_views


def _print_health(health: Health, lines: list[str], *, is_ok: bool, as_json: bool) -> int:
    """Print how the set-up stands, and return the exit code."""
    if as_json:
        print_json(health_status(health, is_ok=is_ok))
    else:
        print_lines(lines)
    return 0 if is_ok else 1


@click.command("status")
@with_sync_settings(*TARGETS)
def status_verb(settings: Settings, as_json: bool) -> int:
    """Show how text, skills, servers and hooks stand, and exit 1 if any that you sync is out of date."""
    health = examine(open_database(), plan_sync(settings))
    return _print_health(health, status_lines(health), is_ok=health.passes_status, as_json=as_json)


@click.command("diff")
@with_sync_settings(*TARGETS)
def diff_verb(settings: Settings, as_json: bool) -> int:
    """Show what a deterministic sync would change, and exit 1 if anything."""
    plan = plan_sync(settings)
    patch = "".join(block_diff(update) for update in plan.stale)
    if not as_json:
        print_patch(patch.encode(errors="replace"))
    lines = [
        *notes_lines("stale", plan),
        *remark_lines((), plan.problems),
        *takeover_lines("stale", plan, plan.takeover.handovers),
    ]
    print_report(plan, lines, as_json, diff=patch)
    return 1 if plan.is_stale or plan.problems else 0


@click.command("doctor")
@with_sync_settings(*TARGETS)
def doctor_verb(settings: Settings, as_json: bool) -> int:
    """Check all that `status` does, and the synthesizer, and exit 1 if anything at all is stale or broken."""
    health = examine(open_database(), diagnose(settings), afresh=True)
    return _print_health(health, doctor_lines(health), is_ok=health.passes_doctor, as_json=as_json)


@click.command("targets")
@with_sync_settings()
def targets_verb(settings: Settings, as_json: bool) -> None:
    """List the agents that sync knows, which are installed, and which were seen working."""
    disk = Disk()
    located = locate_all(disk, settings.sync)
    targets = target_views(located, find_routes(disk, settings, located))
    if as_json:
        print_json(targets)
        return
    rows = []
    for target in targets:
        state = "installed" if target.installed else "absent"
        file = disk.short(target.path)
        if target.in_git == target.path:
            file += " (in git: nothing private)"
        rows.append((target.name, state, _seen_working(target), file, target.project_facts))
    table(("TARGET", "STATE", "SEEN WORKING", "FILE", "PROJECT FACTS"), rows)
    say("\nall: that version took text, skills and servers. not run: from the tool's documents or source.")
    for target in targets:
        if target.unread:
            say(f"{target.name} does not get the text: {target.unread}.")
        elif target.caveat:
            say(f"{target.name}'s file: {target.caveat}.")


def _seen_working(target: TargetView) -> str:
    if not target.seen:
        return "not run"
    parts = "all" if len(target.seen) == len(get_args(Part)) else ", ".join(target.seen)
    return f"{parts}, {'tested with' if target.tested else 'by hand with'} {target.seen_with}"
