"""`syncmill sync`, and the verbs that end in a sync."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
from click.core import ParameterSource
from msgspec.structs import asdict

from syncmill.cli.output import note, print_json
from syncmill.cli.sync.carry import carry_verb
from syncmill.cli.sync.hooks import capture_verb, hooks_verb
from syncmill.cli.sync.link import link_verb
from syncmill.cli.sync.mcp import mcp_verb
from syncmill.cli.sync.options import ALL, FOLDING, MODELS, TARGETS, with_sync_settings
from syncmill.cli.sync.pack import pack_verb
from syncmill.cli.sync.project import project_verb
from syncmill.cli.sync.report import (
    NO_CHANGE,
    exit_code,
    plan_lines,
    print_lines,
    print_report,
    remark_lines,
    sync_lines,
    takeover_lines,
)
from syncmill.cli.sync.revert import revert_verb
from syncmill.cli.sync.share import share_verb
from syncmill.cli.sync.skills import skills_verb
from syncmill.cli.sync.source import make_offer, source_verb
from syncmill.cli.sync.stamp import leave_stamp
from syncmill.cli.sync.status import diff_verb, doctor_verb, status_verb, targets_verb
from syncmill.config.schema import Settings
from syncmill.sync.hooks.unread import as_unread
from syncmill.sync.instructions.fallback import model_name, usable_models
from syncmill.sync.instructions.plan import SyncPlan, plan_sync
from syncmill.sync.instructions.run import SyncRun, compaction_cuts
from syncmill.sync.instructions.staging import stage
from syncmill.sync.instructions.verbs import apply_staged, compact, plan_apply, sync_all
from syncmill.sync.targets import CANON, chosen, named
from syncmill.system.text import count
from syncmill.views.sync import block_diff, sync_status, synced_file, taken_over_file

_directory_argument = click.argument(
    "directory", default="agent-memories", type=click.Path(file_okay=False, path_type=Path)
)


def _beat(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(text, nl=False, err=True)


class _TextReport(NamedTuple):
    """What a sync of the text did or would do: its plan, its lines, and what its JSON has beyond the plan."""

    plan: SyncPlan
    lines: list[str]
    details: dict[str, object]

    def print(self, as_json: bool, first: Sequence[str] = ()) -> None:
        print_report(self.plan, [*first, *self.lines], as_json, **self.details)


def _run_report(run: SyncRun) -> _TextReport:
    plan = run.plan
    lines = [*takeover_lines("took", plan, run.takeover.done), *sync_lines(plan, run.written)]
    details = {
        "ok": not plan.problems,
        "files": [synced_file(update, plan, is_written=True) for update in run.written],
        "stale_notes": 0,
        "archived": run.archived,
        "takeover": [taken_over_file(handover) for handover in run.takeover.done],
    }
    return _TextReport(plan, lines, details)


def _model_work(plan: SyncPlan) -> str | None:
    """Say what a model would be asked to do, if anything."""
    if plan.settings.rewrite:
        return "rewrite the canon"
    if plan.unfolded:
        return f"fold {count(len(plan.unfolded), 'new fact')}"
    return None


def _dry_run_report(settings: Settings, plan: SyncPlan) -> _TextReport:
    lines = []
    models = [model_name(model) for model in usable_models(settings)]
    work = _model_work(plan)
    if work and models:
        lines.append(f"Would {work} with {', or else '.join(models)}.")
    for update in plan.stale:
        # The other blocks only repeat the canon's.
        if update.written.target == CANON or update.written.project:
            lines += block_diff(update).splitlines()
    lines += plan_lines(plan)
    return _TextReport(plan, lines, {"models": models if work else []})


def _sync_text(settings: Settings, dry_run: bool, only_gather: str | None = None) -> _TextReport:
    if dry_run:
        return _dry_run_report(settings, plan_sync(settings, only_gather))
    run = sync_all(settings, note, _beat, only_gather, partial(leave_stamp, settings=settings))
    make_offer(run.plan)
    return _run_report(run)


def _sync(settings: Settings, dry_run: bool, as_json: bool, only_gather: str | None = None) -> int:
    report = _sync_text(settings, dry_run, only_gather)
    report.print(as_json)
    return exit_code(report.plan)


def _sync_everything(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Sync the other parts and then the text, which may wait long for a model, and which leaves the stamp."""
    from syncmill.cli.sync.everything import FAILURES, PartReport, failure_text, sync_parts

    chosen(settings.sync, ())  # a mistyped target is one error, and not one for each part
    parts = sync_parts(settings.sync, dry_run=dry_run)
    lines: list[str] = []
    for part in parts.values():
        # One settings file that does not parse stops several parts, in the same words.
        lines += [line for line in part.all_lines if line in part.lines or line not in lines]
    documents = {name: part.document for name, part in parts.items()}
    is_ok = not any(part.problems for part in parts.values())
    try:
        text = _sync_text(settings, dry_run)
    except FAILURES as failure:
        failed = PartReport(problems=[failure_text("text", failure)])
        documents["text"] = failed.document
        lines += failed.all_lines
        is_ok = False
    else:
        documents["text"] = asdict(sync_status(text.plan)) | text.details
        said = [remark for part in parts.values() for remark in (*part.notices, *part.problems)]
        left_out = remark_lines([as_unread(remark) for remark in said])
        if any(part.lines or part.problems for part in parts.values()):
            left_out.append(NO_CHANGE)
        lines += [line for line in text.lines if line not in left_out]
        is_ok = is_ok and not text.plan.problems

    if as_json:
        print_json({"ok": is_ok, "dry_run": dry_run, **documents})
    else:
        print_lines(lines)
    return 0 if is_ok else 1


@click.group("sync", invoke_without_command=True)
@with_sync_settings(ALL, *MODELS, *TARGETS, *FOLDING)
def sync_command(settings: Settings, everything: bool, dry_run: bool, as_json: bool) -> int | None:
    """Gather what each agent knows, fold it into one canon, and hand that to all of them."""
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        return _sync_everything(settings, dry_run, as_json) if everything else _sync(settings, dry_run, as_json)
    if any(context.get_parameter_source(name) == ParameterSource.COMMANDLINE for name in context.params):
        raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")
    return None


@sync_command.command("sync", hidden=True, help=sync_command.help)
@with_sync_settings(ALL, *MODELS, *TARGETS, *FOLDING)
def sync_verb(settings: Settings, everything: bool, dry_run: bool, as_json: bool) -> int:
    return _sync_everything(settings, dry_run, as_json) if everything else _sync(settings, dry_run, as_json)


@sync_command.command("migrate")
@click.argument("agent")
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def migrate_verb(settings: Settings, agent: str, dry_run: bool, as_json: bool) -> int:
    """Gather from one agent alone, and hand the canon to all."""
    (target,) = named(settings.sync, [agent])
    return _sync(settings, dry_run, as_json, only_gather=target)


@sync_command.command("gather")
@_directory_argument
@with_sync_settings(*TARGETS)
def gather_verb(settings: Settings, directory: Path, as_json: bool) -> int:
    """Copy every agent's memories and rules to one directory, for you to edit or delete."""
    plan = plan_sync(settings)
    staged = stage(plan, directory)
    lines = [
        *remark_lines(plan.notices, plan.problems),
        f"Staged {count(len(staged), 'file')} in {directory}.",
        f"Next: edit them, then syncmill sync apply {directory}",
    ]
    print_report(plan, lines, as_json, staged=staged)
    return exit_code(plan)


@sync_command.command("apply")
@_directory_argument
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def apply_verb(settings: Settings, directory: Path, dry_run: bool, as_json: bool) -> int:
    """Write your staged edits back, unless their file has changed since; then sync."""
    if dry_run:
        plan, edited = plan_apply(settings, directory)
        _dry_run_report(settings, plan).print(
            as_json, [f"write   your edit  {plan.disk.short(path)}" for path in edited]
        )
        return exit_code(plan)
    run, edited = apply_staged(settings, directory, note, _beat)
    _run_report(run).print(as_json, [f"edited  {run.plan.disk.short(path)}" for path in edited])
    return exit_code(run.plan)


@sync_command.command("compact")
@click.option("--force", is_flag=True, help="Even within the budget.")
@click.option("--jobs", type=click.IntRange(1, 32), default=4, show_default=True, help="Sections to shorten at once.")
@click.option("--keep-all", is_flag=True, help="Let the model forget nothing.")
@with_sync_settings(*MODELS, *TARGETS)
def compact_verb(settings: Settings, force: bool, jobs: int, keep_all: bool, dry_run: bool, as_json: bool) -> int:
    """Fold and archive the agents' memories of you, and shorten the largest sections."""
    if settings.sync.synthesizer == "deterministic":
        raise click.UsageError("compact needs a model, so it cannot be deterministic.")
    plan = plan_sync(settings)
    if not (force or plan.is_over_budget):
        line = f"The canon is within its budget: {plan.size:,} of {settings.sync.budget:,} bytes."
        print_report(plan, [line], as_json)
        return exit_code(plan)
    if dry_run:
        cuts = compaction_cuts(plan, force=force)
        lines = [f"Would shorten {cut.heading} from {cut.size:,} to {cut.goal:,} bytes." for cut in cuts]
        _dry_run_report(settings, plan).print(as_json, lines)
        return exit_code(plan)
    run = compact(settings, force=force, jobs=jobs, keep_all=keep_all, say=note, beat=_beat)
    _run_report(run).print(as_json, [f"archived {run.plan.disk.short(path)}" for path in run.archived])
    return exit_code(run.plan)


for verb in (
    status_verb,
    diff_verb,
    doctor_verb,
    targets_verb,
    source_verb,
    revert_verb,
    mcp_verb,
    skills_verb,
    pack_verb,
    share_verb,
    link_verb,
    project_verb,
    hooks_verb,
    carry_verb,
    capture_verb,
):
    sync_command.add_command(verb)
