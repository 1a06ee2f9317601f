"""`syncmill sync`, and the verbs that end in a round trip."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from syncmill.cli.output import note
from syncmill.cli.sync.hooks import capture_verb, hooks_verb
from syncmill.cli.sync.link import link_verb
from syncmill.cli.sync.mcp import mcp_verb
from syncmill.cli.sync.options import FOLDING, MODELS, TARGETS, with_sync_settings
from syncmill.cli.sync.pack import pack_verb
from syncmill.cli.sync.report import finish, plan_lines, remark_lines, sync_lines, takeover_lines
from syncmill.cli.sync.revert import revert_verb
from syncmill.cli.sync.skills import skills_verb
from syncmill.cli.sync.stamp import leave_stamp
from syncmill.cli.sync.status import diff_verb, doctor_verb, status_verb, targets_verb
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.instructions.fallback import model_name, usable_models
from syncmill.sync.instructions.plan import SyncPlan, plan_sync
from syncmill.sync.instructions.run import SyncRun, compaction_cuts
from syncmill.sync.instructions.staging import push_back, stage
from syncmill.sync.targets import named
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.views.sync import block_diff, handover_document, update_document

_directory_argument = click.argument(
    "directory", default="agent-memories", type=click.Path(file_okay=False, path_type=Path)
)


def _beat(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(text, nl=False, err=True)


def _finish_run(run: SyncRun, as_json: bool, first: Sequence[str] = ()) -> None:
    written = [update_document(update) | {"stale": False} for update in run.written]
    lines = [*first, *takeover_lines("took", run.plan, run.taken_over), *sync_lines(run.plan, run.written)]
    finish(
        run.plan,
        lines,
        as_json,
        ok=not run.plan.problems,
        files=written,
        stale_notes=0,
        archived=run.archived,
        takeover=[*map(handover_document, run.taken_over)],
    )


def _show_plan(settings: Settings, plan: SyncPlan, as_json: bool, first: Sequence[str] = ()) -> None:
    models = [*map(model_name, usable_models(settings))]
    work = (
        "rewrite the canon"
        if settings.sync.rewrite
        else plan.unfolded and f"fold {count(len(plan.unfolded), 'new fact')}"
    )
    calls = [f"Would {work} with {', or else '.join(models)}."] if work and models else []
    diffs = [
        block_diff(update)
        for update in plan.stale
        if update.written.target == plan.places[0].name or update.written.project
    ]
    finish(
        plan,
        [*first, *calls, *"".join(diffs).splitlines(), *plan_lines(plan)],
        as_json,
        models=models if work else [],
    )


def _sync(settings: Settings, dry_run: bool, as_json: bool, only_gather: str | None = None) -> None:
    if dry_run:
        _show_plan(settings, plan_sync(settings, only_gather), as_json)
    with writing(open_database()) as writer:
        run = SyncRun(writer, settings, note, _beat, only_gather)
        run.sync()
        if only_gather is None:
            leave_stamp(run, settings)
    _finish_run(run, as_json)


@click.group("sync", invoke_without_command=True)
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def sync_command(settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Gather what each agent knows, fold it into one canon, and hand that to all of them."""
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        _sync(settings, dry_run, as_json)
    elif any(context.get_parameter_source(name) == ParameterSource.COMMANDLINE for name in context.params):
        raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")


@sync_command.command("sync", hidden=True, help=sync_command.help)
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def sync_verb(settings: Settings, dry_run: bool, as_json: bool) -> None:
    _sync(settings, dry_run, as_json)


@sync_command.command("migrate")
@click.argument("agent")
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def migrate_verb(settings: Settings, agent: str, dry_run: bool, as_json: bool) -> None:
    """Gather from one agent alone, and hand the canon to all."""
    _sync(settings, dry_run, as_json, named(settings.sync, [agent]).pop())


@sync_command.command("gather")
@_directory_argument
@with_sync_settings(*TARGETS)
def gather_verb(settings: Settings, directory: Path, as_json: bool) -> None:
    """Copy every agent's memories and rules to one directory, for you to edit or delete."""
    plan = plan_sync(settings)
    staged = stage(plan, directory)
    lines = [
        *remark_lines(plan.notices, plan.problems),
        f"Staged {count(len(staged), 'file')} in {directory}.",
        f"Next: edit them, then syncmill sync apply {directory}",
    ]
    finish(plan, lines, as_json, staged=staged)


@sync_command.command("apply")
@_directory_argument
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def apply_verb(settings: Settings, directory: Path, dry_run: bool, as_json: bool) -> None:
    """Write your staged edits back, unless their file has changed since; then sync."""
    if dry_run:
        plan = plan_sync(settings)
        pushed, refused = push_back(plan, directory, None)
        plan.problems += refused
        _show_plan(settings, plan, as_json, [f"write   your edit  {plan.disk.short(path)}" for path in pushed])
    usable_models(settings)
    with writing(open_database()) as writer:
        pushed, refused = push_back(plan_sync(settings), directory, writer)
        run = SyncRun(writer, settings, note, _beat)
        run.sync()
    run.plan.problems += refused
    _finish_run(run, as_json, [f"edited  {run.plan.disk.short(path)}" for path in pushed])


@sync_command.command("compact")
@click.option("--force", is_flag=True, help="Even within the budget.")
@click.option("--jobs", type=click.IntRange(1, 32), default=4, show_default=True, help="Sections to shorten at once.")
@click.option("--keep-all", is_flag=True, help="Let the model forget nothing.")
@with_sync_settings(*MODELS, *TARGETS)
def compact_verb(settings: Settings, force: bool, jobs: int, keep_all: bool, dry_run: bool, as_json: bool) -> None:
    """Fold and archive the agents' memories of you, and shorten the largest sections."""
    if settings.sync.synthesizer == "deterministic":
        raise click.UsageError("compact needs a model, so it cannot be deterministic.")
    plan = plan_sync(settings)
    if not (force or plan.is_over_budget):
        finish(plan, [f"The canon is within its budget: {plan.size:,} of {settings.sync.budget:,} bytes."], as_json)
    if dry_run:
        cuts = compaction_cuts(plan, force=force)
        _show_plan(
            settings,
            plan,
            as_json,
            [f"Would shorten {cut.heading} from {cut.size:,} to {cut.goal:,} bytes." for cut in cuts],
        )
    if not usable_models(settings):
        raise Problem("compact needs a model", "Install claude or codex, or give `--synthesizer` a command.")
    with writing(open_database()) as writer:
        run = SyncRun(writer, settings, note, _beat)
        run.compact(force=force, jobs=jobs, keep_all=keep_all)
    if run.plan.is_over_budget:
        run.plan.problems.append("the canon is still over its budget")
    elif run.got_no_answer:
        run.plan.problems.append("not all was compacted, since no model gave a usable answer")
    _finish_run(run, as_json, [f"archived {run.plan.disk.short(path)}" for path in run.archived])


for verb in (
    *(status_verb, diff_verb, doctor_verb, targets_verb, revert_verb),
    *(mcp_verb, skills_verb, pack_verb, link_verb, hooks_verb, capture_verb),
):
    sync_command.add_command(verb)
