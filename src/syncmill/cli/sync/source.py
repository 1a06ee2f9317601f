"""`syncmill sync source`, and the offer to use it."""

import difflib
from typing import TYPE_CHECKING

import click

from syncmill.cli.sync.options import DRY_RUN, with_sync_settings
from syncmill.cli.sync.report import exit_code, plan_lines, print_report, row, sync_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.copies.offer import offer_source
from syncmill.sync.hooks.unread import is_attended
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.targets import named
from syncmill.system.text import count
from syncmill.views.sync import synced_file

if TYPE_CHECKING:
    from syncmill.sync.copies.source import Trim


def make_offer(plan: SyncPlan) -> None:
    """Add the offer to a sync's notices. It is made only once, so not to a hook, whose output nobody sees."""
    if is_attended():
        plan.notices += offer_source(open_database(), plan)


def _diff(trim: "Trim") -> list[str]:
    path = trim.file.path
    return list(difflib.unified_diff(trim.text.splitlines(), trim.trimmed.splitlines(), path, path, n=1, lineterm=""))


@click.command("source")
@click.argument("agent")
@with_sync_settings(DRY_RUN)
def source_verb(settings: Settings, agent: str, dry_run: bool, as_json: bool) -> int:
    """Keep copied text in this agent's files alone. The others get it through their blocks."""
    from syncmill.sync.copies.source import make_source, plan_source

    (target,) = named(settings.sync, [agent])
    trims, plan, written = plan_source(settings, target) if dry_run else make_source(settings, target)
    lines = []
    for trim in trims:
        if dry_run:
            lines += _diff(trim)
        what = f"{plan.disk.short(trim.file.path)} ({count(len(trim.lines), 'line')})"
        lines.append(row("trim" if dry_run else "trimmed", trim.target, what))
    if not trims:
        lines.append(f"No copy of {target}'s text {'would be' if dry_run else 'was'} removed.")
    trimmed = [
        {"path": trim.file.path, "targets": sorted(trim.file.readers), "lines": len(trim.lines)} for trim in trims
    ]

    if dry_run:
        print_report(plan, [*lines, *plan_lines(plan)], as_json, trimmed=trimmed)
    else:
        files = [synced_file(update, plan, is_written=True) for update in written]
        lines += sync_lines(plan, written)
        print_report(plan, lines, as_json, ok=not plan.problems, files=files, stale_notes=0, trimmed=trimmed)
    return exit_code(plan)
