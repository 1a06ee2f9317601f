"""`syncmill sync link`."""

from pathlib import Path

import click

from syncmill.cli.output import print_json
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import print_lines, remark_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.targets import BUILT_IN, chosen
from syncmill.sync.writer import writing


@click.command("link")
@click.argument("directory", default=".", type=click.Path(path_type=Path))
@click.option("--import", "importing", is_flag=True, help="Copy the rules in each tool's own files into AGENTS.md.")
@with_sync_settings(DRY_RUN, *ONLY_SKIP)
def link_verb(settings: Settings, directory: Path, importing: bool, dry_run: bool, as_json: bool) -> int:
    """Give a project one AGENTS.md that every agent reads, from subdirectories too."""
    from syncmill.sync.link.linking import carry_out, plan

    targets = chosen(settings.sync, [target.name for target in BUILT_IN])
    folder = plan(directory, targets, importing=importing)
    if folder.steps and not dry_run:
        with writing(open_database()) as writer:
            carry_out(folder, writer)

    notices = list(dict.fromkeys(folder.notices))
    if as_json:
        steps = [
            {"path": step.name, "link": step.new if step.is_link else None, "why": step.why} for step in folder.steps
        ]
        print_json({"root": str(folder.root), "files": steps, "notices": notices, "problems": folder.problems})
    else:
        word = "write" if dry_run else "wrote"
        lines = []
        for step in folder.steps:
            name = f"{step.name} -> {step.new}" if step.is_link else step.name
            lines.append(f"{word:8}{name} ({step.why})")
        if not lines:
            lines.append(f"No file in {folder.root} needed a change.")
        print_lines([*lines, *remark_lines(notices, folder.problems)])
    return 1 if folder.problems else 0
