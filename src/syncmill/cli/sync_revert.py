"""`syncmill sync revert`."""

import click
from msgspec.structs import replace

from syncmill.cli.output import note
from syncmill.cli.sync_hooks import revert_hooks
from syncmill.cli.sync_mcp import revert_servers
from syncmill.cli.sync_options import with_sync_settings
from syncmill.cli.sync_report import finish, remark_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.round_trip import RoundTrip
from syncmill.sync.scribe import writing
from syncmill.views.sync import update_document


@click.command("revert")
@with_sync_settings()
def revert_verb(settings: Settings, as_json: bool) -> None:
    """Take our blocks and files out again. Whatever you wrote since stays."""
    from syncmill.sync.skills.copies import take_back

    everything = replace(settings, sync=replace(settings.sync, only=(), skip=(), synthesizer="deterministic"))
    with writing(open_database()) as scribe:
        trip = RoundTrip(scribe, everything, note)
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
        *remark_lines((), survey.problems),
    ]
    finish(
        survey,
        lines or ["Nothing to revert."],
        as_json,
        ok=not survey.problems,
        files=[*map(update_document, trip.written)],
        mcp=servers,
        copies=copies,
    )
