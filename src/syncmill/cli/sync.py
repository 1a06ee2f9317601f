"""`syncmill sync` and its verbs, which are also the commands of `agent-sync`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource
from msgspec.structs import replace

from syncmill import __version__
from syncmill.cli.output import color_option, note, print_json, say, table
from syncmill.cli.review import print_patch
from syncmill.cli.setup import completion_command
from syncmill.cli.sync_hooks import capture_verb, hooks_verb, revert_hooks
from syncmill.cli.sync_link import link_verb
from syncmill.cli.sync_mcp import mcp_verb, revert_servers
from syncmill.cli.sync_options import FOLDING, MODELS, TARGETS, with_sync_settings
from syncmill.cli.sync_pack import pack_command
from syncmill.cli.sync_report import (
    as_text,
    closing_lines,
    plan_lines,
    print_lines,
    status_lines,
    sync_lines,
    takeover_lines,
)
from syncmill.cli.sync_skills import skills_command
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.ladder import rung_name, rungs
from syncmill.sync.records import load_state
from syncmill.sync.round_trip import RoundTrip, compaction_cuts
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.scribe import writing
from syncmill.sync.staging import push_back, stage
from syncmill.sync.survey import Survey
from syncmill.sync.targets import locate_all
from syncmill.system import stamp
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.views.sync import block_diff, handover_document, survey_document, target_documents, update_document

_directory_argument = click.argument(
    "directory", default="agent-memories", type=click.Path(file_okay=False, path_type=Path)
)


def _look(settings: Settings, only_gather: str | None = None) -> Survey:
    database = open_database()
    return Survey(database, settings, load_state(database), SecretScanner(), only_gather)


def _beat() -> None:
    if sys.stderr.isatty():
        click.echo(".", nl=False, err=True)


def _finish(survey: Survey, lines: list[str], as_json: bool, *, failed: bool = False, **details: object) -> None:
    if as_json:
        print_json(survey_document(survey) | details)
    else:
        print_lines(lines)
    sys.exit(1 if failed or survey.problems else 0)


def _finish_trip(trip: RoundTrip, as_json: bool, first: Sequence[str] = ()) -> None:
    written = [update_document(update) | {"stale": False} for update in trip.written]
    lines = [*first, *takeover_lines("took", trip.survey, trip.taken_over), *sync_lines(trip.survey, trip.written)]
    _finish(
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
    _finish(
        survey,
        [*first, *calls, *"".join(diffs).splitlines(), *plan_lines(survey)],
        as_json,
        models=models if work else [],
    )


def _stamp(trip: RoundTrip, settings: Settings) -> None:
    """Let the entry point answer the plain commands until something changes."""
    standing = load(None).settings
    flagged = {
        key for key in standing.sync.__struct_fields__ if getattr(standing.sync, key) != getattr(settings.sync, key)
    }
    if flagged <= {"synthesizer"} and (survey := trip.settled()):
        nothing = (0, as_text(sync_lines(survey, [])))
        answers: dict[tuple[str, ...], tuple[int, str]] = {
            ("status",): (int(survey.is_over_budget), as_text(status_lines(survey)))
        }
        answers |= dict.fromkeys([("--synthesizer", "deterministic"), ("--synthesizer=deterministic",)], nothing)
        has_no_model = standing.sync.synthesizer in ("auto", "deterministic") and not rungs(standing)
        if has_no_model or not (survey.unfolded or standing.sync.rewrite):
            answers[()] = nothing
            for folder in os.get_exec_path() if survey.unfolded else ():
                survey.disk.exists(f"{folder}/claude")
                survey.disk.exists(f"{folder}/codex")
        stamp.save(survey.disk.seen, [*survey.disk.variables, *["PATH"] * bool(survey.unfolded)], answers)


def _sync(settings: Settings, dry_run: bool, as_json: bool, only_gather: str | None = None) -> None:
    if dry_run:
        _show_plan(settings, _look(settings, only_gather), as_json)
    with writing(open_database()) as scribe:
        trip = RoundTrip(scribe, settings, note, _beat, only_gather)
        trip.sync()
        if only_gather is None:
            _stamp(trip, settings)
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


@sync_command.command("sync", hidden=True)
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def sync_verb(settings: Settings, dry_run: bool, as_json: bool) -> None:
    """Gather what each agent knows, fold it into one canon, and hand that to all of them."""
    _sync(settings, dry_run, as_json)


@sync_command.command("migrate")
@click.argument("agent")
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def migrate_verb(settings: Settings, agent: str, dry_run: bool, as_json: bool) -> None:
    """Take in one agent's news alone, and hand the canon to all."""
    if agent not in {"kimi", *(place.name for place in locate_all(Disk(), settings.sync))}:
        raise Problem(f"unknown target {agent!r}", "`syncmill sync targets` lists them.")
    _sync(settings, dry_run, as_json, agent)


@sync_command.command("status")
@with_sync_settings(*TARGETS)
def status_verb(settings: Settings, as_json: bool) -> None:
    """Exit 1 if a sync would change anything, or the canon is over its budget."""
    survey = _look(settings)
    _finish(survey, status_lines(survey), as_json, failed=not survey_document(survey)["ok"])


@sync_command.command("diff")
@with_sync_settings(*TARGETS)
def diff_verb(settings: Settings, as_json: bool) -> None:
    """Show what a deterministic sync would change, and exit 1 if anything."""
    survey = _look(settings)
    patch = "".join(map(block_diff, survey.stale))
    if not as_json:
        print_patch(patch.encode(errors="replace"))
    lines = [line for line in status_lines(survey) if line.startswith(("problem", "stale   notes"))]
    lines += takeover_lines("stale", survey, survey.handovers)
    _finish(survey, lines, as_json, failed=bool(survey.stale or survey.note_changes or survey.handovers), diff=patch)


@sync_command.command("doctor")
@with_sync_settings(*TARGETS)
def doctor_verb(settings: Settings, as_json: bool) -> None:
    """Check the targets, the stores, the budget and the synthesizer."""
    survey = _look(settings)
    survey.notices += [
        f"{place.name} reads {survey.disk.short(place.file)}, which hides its usual file"
        for place in survey.selected
        if place.shadowed
    ]
    try:
        models = [*map(rung_name, rungs(settings))]
        survey.notices.append(f"synthesis: {', '.join(models) or 'deterministic'}")
    except Problem as problem:
        survey.problems.append(problem.cause)
    survey.problems += survey.unwritable()
    _finish(survey, status_lines(survey), as_json, failed=not survey_document(survey)["ok"])


@sync_command.command("targets")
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


@sync_command.command("gather")
@_directory_argument
@with_sync_settings(*TARGETS)
def gather_verb(settings: Settings, directory: Path, as_json: bool) -> None:
    """Copy every agent's memories and rules to one directory, for you to edit or delete."""
    survey = _look(settings)
    staged = stage(survey, directory)
    lines = [
        *closing_lines(survey)[:-1],
        f"Staged {count(len(staged), 'file')} in {directory}.",
        f"Next: edit them, then syncmill sync apply {directory}",
    ]
    _finish(survey, lines, as_json, staged=staged)


@sync_command.command("apply")
@_directory_argument
@with_sync_settings(*MODELS, *TARGETS, *FOLDING)
def apply_verb(settings: Settings, directory: Path, dry_run: bool, as_json: bool) -> None:
    """Write your staged edits back, unless their file has changed since; then sync."""
    if dry_run:
        survey = _look(settings)
        pushed, refused = push_back(survey, directory, None)
        survey.problems += refused
        _show_plan(settings, survey, as_json, [f"write   your edit  {survey.disk.short(path)}" for path in pushed])
    rungs(settings)
    with writing(open_database()) as scribe:
        pushed, refused = push_back(_look(settings), directory, scribe)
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
    survey = _look(settings)
    if not (force or survey.is_over_budget):
        _finish(
            survey, [f"The canon is within its budget: {survey.size:,} of {settings.sync.budget:,} bytes."], as_json
        )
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
    _finish_trip(trip, as_json, [f"archived {trip.survey.disk.short(path)}" for path in trip.archived])


@sync_command.command("revert")
@with_sync_settings()
def revert_verb(settings: Settings, as_json: bool) -> None:
    """Take our blocks and files out again. Whatever you wrote since stays."""
    from syncmill.sync.skills.copies import take_back

    everything = replace(settings, sync=replace(settings.sync, only=(), skip=(), synthesizer="deterministic"))
    with writing(open_database()) as scribe:
        trip = RoundTrip(scribe, everything, note, _beat)
        copies, copy_problems = take_back(scribe)
        hooks, hook_problems = revert_hooks(everything, scribe)
        trip.revert()
        servers, server_problems = revert_servers(scribe)
    survey = trip.survey
    survey.problems += [*copy_problems, *server_problems, *hook_problems]
    lines = [
        *servers,
        *hooks,
        *(f"cleared {survey.disk.short(update.path)}" for update in trip.written),
        *(f"cleared {survey.disk.short(path)}" for path in copies),
        *(f"problem {each}" for each in survey.problems),
    ]
    _finish(
        survey,
        lines or ["Nothing to revert."],
        as_json,
        ok=not survey.problems,
        files=[*map(update_document, trip.written)],
        mcp=servers,
        copies=copies,
    )


for verb in (mcp_verb, skills_command, pack_command, link_verb, hooks_verb, capture_verb):
    sync_command.add_command(verb)


@click.group(
    "agent-sync", commands=dict(sync_command.commands), context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="syncmill %(version)s")
@color_option
def agent_sync_command() -> None:
    """One memory for every coding agent. `agent-sync sync` does the round trip; these are `syncmill sync`'s verbs."""


agent_sync_command.add_command(completion_command)


@agent_sync_command.command("version", hidden=True)
def version_verb() -> None:
    say(f"syncmill {__version__}")


@agent_sync_command.command("help", hidden=True)
@click.pass_context
def help_verb(context: click.Context) -> None:
    say(context.find_root().get_help())
