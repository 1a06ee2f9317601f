"""`syncmill sync revert`."""

import click

from syncmill.cli.sync.mcp import step_line
from syncmill.cli.sync.options import with_sync_settings
from syncmill.cli.sync.report import exit_code, print_report, remark_lines, row
from syncmill.config.schema import Settings
from syncmill.views.sync import synced_file


@click.command("revert")
@with_sync_settings()
def revert_verb(settings: Settings, as_json: bool) -> int:
    """Take our blocks and files out again. Whatever you wrote since stays."""
    from syncmill.sync.revert import revert

    reverted = revert(settings)
    plan = reverted.plan
    server_lines = [step_line(step) for step in reverted.servers]
    lines = list(server_lines)
    lines += [row("cleared", tool, plan.disk.short(path)) for tool, path in reverted.hooks]
    lines += [f"cleared {plan.disk.short(update.path)}" for update in reverted.blocks]
    lines += [f"cleared {plan.disk.short(path)}" for path in reverted.copies]
    lines += remark_lines((), plan.problems)
    print_report(
        plan,
        lines or ["Nothing to revert."],
        as_json,
        ok=not plan.problems,
        files=[synced_file(update) for update in reverted.blocks],
        mcp=server_lines,
        copies=reverted.copies,
    )
    return exit_code(plan)
