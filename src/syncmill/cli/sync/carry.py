"""`syncmill sync carry`."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins

from syncmill.cli.output import print_json
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import NO_CHANGE, print_lines, remark_lines, row
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.writer import writing

if TYPE_CHECKING:
    from syncmill.sync.carry.carrier import Carrier
    from syncmill.sync.carry.record import Kind

_DONE = {"add": "added", "remove": "removed"}


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def change_lines(carrier: "Carrier", *, dry_run: bool) -> list[str]:
    lines = []
    for step in carrier.steps:
        text = f"{carrier.disk.short(step.path)}: {_on_one_line(step.text)}, from {step.source}"
        lines.append(row(step.action if dry_run else _DONE[step.action], step.target, text))
    return lines


def _held_lines(carrier: "Carrier") -> list[str]:
    """Name what is held back, with each reason said once."""
    by_reason: dict[tuple[str, str, str], list[str]] = {}
    for held in carrier.held:
        by_reason.setdefault((held.source, ", ".join(held.targets), held.reason), []).append(held.text)
    lines = []
    for (source, targets, reason), texts in by_reason.items():
        lines.append(row("held", source, f"not for {targets}: {reason}"))
        lines += [row("", "", f"  {_on_one_line(text)}") for text in texts]
    return lines


@click.command("carry")
@click.argument("kind", type=click.Choice(["deny", "hooks"]))
@click.option("--remove", is_flag=True, help="Take the copies out again, and stop keeping them up.")
@with_sync_settings(*ONLY_SKIP, DRY_RUN)
def carry_verb(settings: Settings, kind: "Kind", remove: bool, dry_run: bool, as_json: bool) -> int:
    """Give each tool's deny rules, or your own hooks, to the other tools, where they mean the same.

    What would not is named and held back. From then on, `sync --all` keeps the copies up.
    """
    from syncmill.sync.carry import verbs

    database = open_database()
    action = verbs.remove if remove else verbs.carry
    with nullcontext() if dry_run else writing(database) as writer:
        carrier = action(kind, database, writer, settings.sync)
    if as_json:
        details = to_builtins({"changes": carrier.steps, "held": carrier.held})
        remarks = {"notices": carrier.notices, "problems": carrier.problems}
        print_json({"ok": not carrier.problems, "dry_run": dry_run, **details, **remarks})
    else:
        lines = [*change_lines(carrier, dry_run=dry_run), *_held_lines(carrier)]
        lines += remark_lines(carrier.notices, carrier.problems)
        print_lines(lines if carrier.steps or carrier.problems else [*lines, NO_CHANGE])
    return 1 if carrier.problems else 0
