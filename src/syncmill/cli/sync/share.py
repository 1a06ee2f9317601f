"""`syncmill sync share`."""

from pathlib import Path

import click

from syncmill.cli.output import print_json
from syncmill.cli.sync.options import with_sync_settings
from syncmill.cli.sync.report import print_lines
from syncmill.config.schema import Settings, SharedKind
from syncmill.sync.sharing.naming import name_folder


@click.command("share")
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--memories/--no-memories", default=None, help="Also share what agents have learned about you.")
@with_sync_settings()
def share_verb(settings: Settings, directory: Path, memories: bool | None, as_json: bool) -> None:
    """Name a folder in your dotfiles through which your machines share edits and MCP servers."""
    kinds: list[SharedKind] = list(settings.sync.share)
    if memories is not None:
        kinds = [kind for kind in kinds if kind != "memories"]
    if memories:
        kinds.append("memories")
    named = name_folder(directory, None if memories is None else kinds)
    if as_json:
        print_json({"folder": named.folder, "share": kinds, "in_git": named.is_in_git})
        return
    lines = [f"Sharing {', '.join(kinds) or 'nothing'} through {named.folder}."]
    if not named.is_in_git:
        lines.append("notice  git does not take that folder, so something else must carry it to your other machines")
    print_lines([*lines, "Next: syncmill sync, and commit the folder"])
