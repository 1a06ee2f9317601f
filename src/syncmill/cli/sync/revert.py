"""`syncmill sync revert`."""

import click

from syncmill.cli.sync.mcp import step_line
from syncmill.cli.sync.options import with_sync_settings
from syncmill.cli.sync.report import exit_code, print_report, remark_lines, row
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.hooks.installer import Installer
from syncmill.views.sync import synced_file


def _hooks_left(settings: Settings) -> list[str]:
    """Name the hooks that came with the dotfiles or were added by hand, which a revert leaves."""
    installer = Installer(settings.sync, open_database(), None)
    return [
        f"{tool} still has a hook, which will sync again; `syncmill sync hooks {tool} --remove` takes it out"
        for tool in installer.places
        if installer.commands(tool)
    ]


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
    carried = list(dict.fromkeys((step.target, step.path) for step in reverted.carried))
    lines += [row("cleared", tool, plan.disk.short(path)) for tool, path in carried]
    lines += [f"cleared {plan.disk.short(update.path)}" for update in reverted.blocks]
    lines += [f"cleared {plan.disk.short(path)}" for path in reverted.copies]
    lines += [f"restored {plan.disk.short(path)}" for path in reverted.restored]
    notices = _hooks_left(settings)
    lines += remark_lines(notices, plan.problems)
    print_report(
        plan,
        lines or ["Nothing to revert."],
        as_json,
        ok=not plan.problems,
        files=[synced_file(update) for update in reverted.blocks],
        notices=[*dict.fromkeys(plan.notices), *notices],
        mcp=server_lines,
        copies=reverted.copies,
        carried=[path for _, path in carried],
        restored=reverted.restored,
    )
    return exit_code(plan)
