"""`syncmill sync`, and the verbs that end in a round trip."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from syncmill.cli.output import note
from syncmill.cli.sync_hooks import capture_verb, hooks_verb
from syncmill.cli.sync_link import link_verb
from syncmill.cli.sync_mcp import mcp_verb
from syncmill.cli.sync_options import FOLDING, MODELS, TARGETS, with_sync_settings
from syncmill.cli.sync_pack import pack_verb
from syncmill.cli.sync_report import finish, plan_lines, remark_lines, sync_lines, takeover_lines
from syncmill.cli.sync_revert import revert_verb
from syncmill.cli.sync_skills import skills_verb
from syncmill.cli.sync_stamp import leave_stamp
from syncmill.cli.sync_status import diff_verb, doctor_verb, status_verb, targets_verb
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.ladder import rung_name, rungs
from syncmill.sync.round_trip import RoundTrip, compaction_cuts
from syncmill.sync.scribe import writing
from syncmill.sync.staging import push_back, stage
from syncmill.sync.survey import Survey, look
from syncmill.sync.targets import named
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.views.sync import block_diff, handover_document, update_document

_directory_argument = click.argument(
    "directory", default="agent-memories", type=click.Path(file_okay=False, path_type=Path)
)


def _beat(text: str) -> None:
    if sys.stderr.isatty():
        click.echo(text, nl=False, err=True)


def _finish_trip(trip: RoundTrip, as_json: bool, first: Sequence[str] = ()) -> None:
    written = [update_document(update) | {"stale": False} for update in trip.written]
    lines = [*first, *takeover_lines("took", trip.survey, trip.taken_over), *sync_lines(trip.survey, trip.written)]
    finish(
        trip.survey,
        lines,
        as_json,
        ok=not trip.survey.problems,
        files=written,
        stale_notes=0,
        archived=trip.archived,
        takeover=[*map(handover_document, trip.taken_over)],
    )


def _show_plan(settings: Settings, survey: Survey, as_json: bool, first: Sequence[str] = ()) -> None:
    models = [*map(rung_name, rungs(settings))]
    work = (
        "rewrite the canon"
        if settings.sync.rewrite
        else survey.unfolded and f"fold {count(len(survey.unfolded), 'new fact')}"
    )
    calls = [f"Would {work} with {', or else '.join(models)}."] if work and models else []
    diffs = [
        block_diff(update)
        for update in survey.stale
        if update.written.target == survey.places[0].name or update.written.project
    ]
    finish(
        survey,
        [*first, *calls, *"".join(diffs).splitlines(), *plan_lines(survey)],
        as_json,
        models=models if work else [],
    )


def _sync(settings: Settings, dry_run: bool, as_json: bool, only_gather: str | None = None) -> None:
    if dry_run:
        _show_plan(settings, look(settings, only_gather), as_json)
    with writing(open_database()) as scribe:
        trip = RoundTrip(scribe, settings, note, _beat, only_gather)
        trip.sync()
        if only_gather is None:
            leave_stamp(trip, settings)
    _finish_trip(trip, as_json)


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
    survey = look(settings)
    staged = stage(survey, directory)
    lines = [
        *remark_lines(survey.notices, survey.problems),
        f"Staged {count(len(staged), 'file')} in {directory}.",
        f"Next: edit them, then syncmill sync apply {directory}",
    ]
    finish(survey, lines, as_json, staged=staged)


@sync_command.command("apply")
@_directory_argument
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def apply_verb(settings: Settings, directory: Path, dry_run: bool, as_json: bool) -> None:
    """Write your staged edits back, unless their file has changed since; then sync."""
    if dry_run:
        survey = look(settings)
        pushed, refused = push_back(survey, directory, None)
        survey.problems += refused
        _show_plan(settings, survey, as_json, [f"write   your edit  {survey.disk.short(path)}" for path in pushed])
    rungs(settings)
    with writing(open_database()) as scribe:
        pushed, refused = push_back(look(settings), directory, scribe)
        trip = RoundTrip(scribe, settings, note, _beat)
        trip.sync()
    trip.survey.problems += refused
    _finish_trip(trip, as_json, [f"edited  {trip.survey.disk.short(path)}" for path in pushed])


@sync_command.command("compact")
@click.option("--force", is_flag=True, help="Even within the budget.")
@click.option("--jobs", type=click.IntRange(1, 32), default=4, show_default=True, help="Sections to shorten at once.")
@click.option("--keep-all", is_flag=True, help="Let the model forget nothing.")
@with_sync_settings(*MODELS, *TARGETS)
def compact_verb(settings: Settings, force: bool, jobs: int, keep_all: bool, dry_run: bool, as_json: bool) -> None:
    """Fold and archive the agents' memories of you, and shorten the largest sections."""
    if settings.sync.synthesizer == "deterministic":
        raise click.UsageError("compact needs a model, so it cannot be deterministic.")
    survey = look(settings)
    if not (force or survey.is_over_budget):
        finish(survey, [f"The canon is within its budget: {survey.size:,} of {settings.sync.budget:,} bytes."], as_json)
    if dry_run:
        cuts = compaction_cuts(survey, force=force)
        _show_plan(
            settings,
            survey,
            as_json,
            [f"Would shorten {cut.heading} from {cut.size:,} to {cut.goal:,} bytes." for cut in cuts],
        )
    if not rungs(settings):
        raise Problem("compact needs a model", "Install claude or codex, or give `--synthesizer` a command.")
    with writing(open_database()) as scribe:
        trip = RoundTrip(scribe, settings, note, _beat)
        trip.compact(force=force, jobs=jobs, keep_all=keep_all)
    if trip.survey.is_over_budget:
        trip.survey.problems.append("the canon is still over its budget")
    elif trip.got_no_answer:
        trip.survey.problems.append("not all was compacted, since no model gave a usable answer")
    _finish_trip(trip, as_json, [f"archived {trip.survey.disk.short(path)}" for path in trip.archived])


for verb in (
    *(status_verb, diff_verb, doctor_verb, targets_verb, revert_verb),
    *(mcp_verb, skills_verb, pack_verb, link_verb, hooks_verb, capture_verb),
):
    sync_command.add_command(verb)
