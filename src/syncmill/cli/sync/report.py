"""A plan as a person reads it. The lines are plain, so that the stamp can repeat them."""

from collections.abc import Sequence

import click
from msgspec.structs import asdict, replace

from syncmill.cli.output import print_json, use_color
from syncmill.sync.checks import SetupCheck
from syncmill.sync.health import Health
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.takeover.plan import Handover
from syncmill.system.places import state_directory
from syncmill.system.text import count, printable
from syncmill.views.sync import check_text, sync_status

NO_CHANGE = "No file needed a change."
_COLORS = {"ok": "green", "synced": "green", "stale": "yellow", "write": "yellow", "remove": "yellow", "problem": "red"}


def row(word: str, target: str, text: str) -> str:
    """Lay a line out in the columns that the verbs share: what happens, to which target, and the rest."""
    return f"{word:8}{target:10} {text}"


def _file_line(word: str, plan: SyncPlan, update: Update) -> str:
    """Describe a file. A block that its tool does not load is never called synced or in order."""
    text = plan.disk.short(update.path)
    target = plan.target_of(update)
    if target and update.body:
        if target.unread and word in ("ok", "synced"):
            word = "unread"
        if target.unread or target.caveat:
            text += f" ({target.unread or target.caveat})"
    return row(word, update.written.target, text)


def notes_lines(word: str, plan: SyncPlan) -> list[str]:
    if not plan.stale_notes:
        return []
    return [row(word, "notes", f"{count(plan.stale_notes, 'project note')} to add or remove")]


def remark_lines(notices: Sequence[str], problems: Sequence[str] = ()) -> list[str]:
    """List the notices, each once, and then the problems."""
    lines = [f"notice  {notice}" for notice in dict.fromkeys(notices)]
    lines += [f"problem {problem}" for problem in problems]
    return lines


def takeover_lines(word: str, plan: SyncPlan, handovers: Sequence[Handover]) -> list[str]:
    if not handovers:
        return []
    lines = [
        row(word, handover.target, f"{plan.disk.short(handover.path)} (agent-sync: {handover.what})")
        for handover in handovers
    ]
    backups = plan.disk.short(f"{state_directory()}/sync/backups")
    return lines + remark_lines([f"a sync keeps each of agent-sync's files, as it was, in {backups}"])


def _closing_lines(plan: SyncPlan, unread: Sequence[str] = ()) -> list[str]:
    size = f"{plan.size:,} bytes"
    if plan.is_over_budget:
        size += f", over the budget of {plan.settings.budget:,}; see `syncmill sync compact`"
    remarks = remark_lines([*unread, *plan.notices], plan.problems)
    return [*remarks, f"The canon has {size}: {plan.disk.short(plan.canon_file)}"]


def _check_line(check: SetupCheck) -> str:
    return row(check.state, check.part, check_text(check))


def status_lines(health: Health) -> list[str]:
    """Describe how everything stands. What does not decide the exit code is a notice, one for each cure."""
    lines = [_check_line(check) for check in health.checks if not check.doctor_only]
    by_cure: dict[tuple[str, str], list[SetupCheck]] = {}
    for check in health.checks:
        if check.doctor_only:
            by_cure.setdefault((check.part, check.cure), []).append(check)
    for first, *others in by_cure.values():
        more = f", and {len(others)} more that `doctor` lists" if others else ""
        lines.append(_check_line(replace(first, state="notice", text=first.text + more)))
    return [*_text_lines(health.plan), *lines, *_closing_lines(health.plan, health.unread)]


def doctor_lines(health: Health) -> list[str]:
    """Describe how everything stands, in full."""
    lines = [_check_line(check) for check in health.checks]
    return [*_text_lines(health.plan), *lines, *_closing_lines(health.plan, health.unread)]


def _text_lines(plan: SyncPlan) -> list[str]:
    """Describe how each file with a block stands."""
    lines = takeover_lines("stale", plan, plan.takeover.handovers)
    for update in plan.updates:
        if update.is_stale:
            lines.append(_file_line("stale", plan, update))
        elif update.body:
            lines.append(_file_line("ok", plan, update))
    return [*lines, *notes_lines("stale", plan)]


def plan_lines(plan: SyncPlan) -> list[str]:
    """Describe what a sync would do."""
    lines = takeover_lines("take", plan, plan.takeover.handovers)
    for update in plan.stale:
        lines.append(_file_line("write" if update.body else "remove", plan, update))
    return [*lines, *notes_lines("write", plan), *_closing_lines(plan)]


def sync_lines(plan: SyncPlan, written: list[Update], unread: Sequence[str] = ()) -> list[str]:
    """Describe what a sync did."""
    lines = [_file_line("synced" if update.body else "cleared", plan, update) for update in written]
    *remarks, size = _closing_lines(plan, unread)
    # With a problem, a file may well have needed a change that it could not get.
    verdict = [] if lines or plan.problems else [NO_CHANGE]
    return [*lines, *remarks, *verdict, size]


def as_text(lines: list[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def print_lines(lines: list[str]) -> None:
    """Print lines, with the first word of each in its colour."""
    for line in as_text(lines).splitlines():
        word = line.partition(" ")[0]
        if word in _COLORS:
            line = line.replace(word, click.style(word, _COLORS[word]), 1)
        click.echo(line, color=use_color())


def print_report(plan: SyncPlan, lines: list[str], as_json: bool, **details: object) -> None:
    """Print the lines, or else the plan as JSON with the details laid over it."""
    if as_json:
        print_json(asdict(sync_status(plan)) | details)
    else:
        print_lines(lines)


def exit_code(plan: SyncPlan) -> int:
    return 1 if plan.problems else 0
