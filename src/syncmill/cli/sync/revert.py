"""`syncmill sync revert`."""

import click
from msgspec.structs import replace

from syncmill.cli.output import note
from syncmill.cli.sync.hooks import revert_hooks
from syncmill.cli.sync.mcp import revert_servers
from syncmill.cli.sync.options import with_sync_settings
from syncmill.cli.sync.report import finish, remark_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.instructions.run import SyncRun
from syncmill.sync.writer import writing
from syncmill.views.sync import update_document


@click.command("revert")
@with_sync_settings()
def revert_verb(settings: Settings, as_json: bool) -> None:
    """Take our blocks and files out again. Whatever you wrote since stays."""
    from syncmill.sync.skills.copies import take_back

    everything = replace(settings, sync=replace(settings.sync, only=(), skip=(), synthesizer="deterministic"))
    with writing(open_database()) as writer:
        run = SyncRun(writer, everything, note)
        copies, copy_problems = take_back(writer)
        hooks, hook_problems = revert_hooks(everything, writer)
        run.revert()
        servers, server_problems = revert_servers(writer)
    plan = run.plan
    plan.problems += [*copy_problems, *server_problems, *hook_problems]
    lines = [
        *servers,
        *hooks,
        *(f"cleared {plan.disk.short(update.path)}" for update in run.written),
        *(f"cleared {plan.disk.short(path)}" for path in copies),
        *remark_lines((), plan.problems),
    ]
    finish(
        plan,
        lines or ["Nothing to revert."],
        as_json,
        ok=not plan.problems,
        files=[*map(update_document, run.written)],
        mcp=servers,
        copies=copies,
    )
