"""`memory`."""

import json
import sys
from collections.abc import Sequence
from functools import wraps
from pathlib import Path
from typing import Any, BinaryIO

import click
from msgspec.structs import asdict, replace

from syncmill.cli.migration import migration_command
from syncmill.cli.options import Callback, json_option, open_if_in_checkout, repo_option
from syncmill.cli.output import color_option, note, print_json, say, table
from syncmill.config.schema import Settings
from syncmill.engine.lineup import find_agent
from syncmill.memory.changes import changes_marker, mark_forgotten
from syncmill.memory.exchange import read_notes
from syncmill.memory.note import GLOBAL, Note
from syncmill.memory.notebook import Notebook, open_notebook
from syncmill.state.project import open_database
from syncmill.system.problem import Problem
from syncmill.system.secrets import MASK, mask
from syncmill.system.text import count
from syncmill.views.memory import (
    ForgottenNotes,
    ImportedNotes,
    NoteView,
    found_notes,
    note_view,
)

_tag_option = click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag. Repeat for more.")


def _with_notebook(callback: Callback, *, knows_secrets: bool = False) -> Callback:
    """Add `--repo`, `--global` and `--json`, and pass the notebook and the settings first."""

    @wraps(callback)
    def opened(repo: Path | None, globally: bool, **options: Any) -> None:
        project, settings = open_if_in_checkout(repo)
        if project is None and not globally:
            raise Problem("this is not a git checkout", "Add `--global` for your own notes, or name one with `--repo`.")
        project_id = project.id if project and not globally else None
        with open_notebook(settings.memory, project_id) as notebook:
            if knows_secrets:
                from syncmill.workspaces.secrets import project_secrets

                notebook.secrets = project_secrets(project)
            callback(notebook, settings, **options)

    global_option = click.option("--global", "globally", is_flag=True, help="Your own notes, which every project gets.")
    return global_option(json_option(repo_option(color_option(opened))))


def _with_masking_notebook(callback: Callback) -> Callback:
    """Do as `_with_notebook` does, for a command that stores or exports text, and so must find the secrets."""
    return _with_notebook(callback, knows_secrets=True)


def _print_notes(notes: Sequence[NoteView], as_json: bool) -> None:
    if as_json:
        print_json(notes)
    elif notes:
        rows = [(view.id, view.scope, view.namespace, view.outcome or "-", view.text) for view in notes]
        table(("NOTE", "SCOPE", "NAMESPACE", "OUTCOME", "TEXT"), rows)
    else:
        say("No notes.")


def _report(changed: Note, text: str, as_json: bool) -> None:
    """Print the note that a command made or changed, or else the text that says so."""
    if as_json:
        print_json(note_view(changed))
    else:
        say(text)


@click.group("memory")
def memory_command() -> None:
    """The notes that runs leave and are given."""


memory_command.add_command(migration_command)


@memory_command.command("add")
@click.argument("text")
@_tag_option
@click.option("--agent", metavar="NAME", help="For this agent alone.")
@_with_masking_notebook
def add_note(
    notebook: Notebook, settings: Settings, text: str, tags: tuple[str, ...], agent: str | None, as_json: bool
) -> None:
    """Add a note; - reads it from stdin."""
    try:
        if text == "-":
            text = sys.stdin.buffer.read(1 << 20).decode("utf-8-sig")
        made = notebook.draft(text, tags, find_agent(settings, agent).name if agent else None)
    except ValueError as error:
        raise Problem(f"cannot store this note: {error}", "A note is UTF-8 text of up to 64 KiB.") from None
    notebook.backend.put([made])
    changes_marker().touch()
    if made.text != text:
        note(f"A secret in it was stored as {MASK}.")
    _report(made, f"Added {made.id}.", as_json)


@memory_command.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("query")
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True)
@_tag_option
@_with_notebook
def search_notes(
    notebook: Notebook, settings: Settings, query: str, limit: int, tags: tuple[str, ...], as_json: bool
) -> None:
    """Search this project's notes and your global ones, best first."""
    _print_notes(found_notes(notebook, settings, query, limit, tags), as_json)


@memory_command.command("list")
@click.option("--limit", type=click.IntRange(1), help="Only the newest N.")
@_tag_option
@_with_notebook
def list_notes(notebook: Notebook, _: Settings, limit: int | None, tags: tuple[str, ...], as_json: bool) -> None:
    """List this project's notes, newest first."""
    tagged = [stored for stored in notebook.notes() if set(tags) <= set(stored.tags)]
    _print_notes([note_view(stored) for stored in tagged[:limit]], as_json)


@memory_command.command("forget")
@click.argument("names", metavar="NOTE...", nargs=-1, required=True)
@_with_notebook
def forget_notes(notebook: Notebook, _: Settings, names: tuple[str, ...], as_json: bool) -> None:
    """Delete notes for good."""
    ids = list(dict.fromkeys(notebook.find(name).id for name in names))
    mark_forgotten(open_database(), ids)
    notebook.backend.delete(ids)
    changes_marker().touch()
    if as_json:
        print_json(ForgottenNotes(tuple(ids)))
    else:
        say(f"Forgot {', '.join(ids)}.")


@memory_command.command("promote")
@click.argument("name", metavar="NOTE")
@click.option("--global", "globally", is_flag=True, help="Also make it one of your own, which every project gets.")
@json_option
@repo_option
@color_option
def promote_note(name: str, globally: bool, as_json: bool, repo: Path | None) -> None:
    """Vouch for a note: every agent gets it, and it ranks higher."""
    project, settings = open_if_in_checkout(repo)
    with open_notebook(settings.memory, project.id if project else None) as notebook:
        found = notebook.find(name)
        promoted = notebook.promote(found, GLOBAL if globally else found.scope)
    changes_marker().touch()
    reach = " for every project" if globally else ""
    _report(promoted, f"Promoted {promoted.id}{reach}.", as_json)


@memory_command.command("import")
@click.argument("file", type=click.File("rb"))
@_with_masking_notebook
def import_notes(notebook: Notebook, _: Settings, file: BinaryIO, as_json: bool) -> None:
    """Add the notes of a JSON Lines file, all or none. Those already here are not doubled."""
    notes = read_notes(notebook, file)
    present = {(stored.namespace, stored.text) for stored in notebook.notes()}
    new = [read for read in notes if (read.namespace, read.text) not in present]
    notebook.backend.put(new)
    changes_marker().touch()
    if as_json:
        print_json(
            ImportedNotes(imported=len(new), present=len(notes) - len(new), ids=tuple(added.id for added in new))
        )
    else:
        say(f"Imported {count(len(new), 'note')}; {len(notes) - len(new)} were here already.")


@memory_command.command("export")
@_with_masking_notebook
def export_notes(notebook: Notebook, _: Settings, as_json: bool) -> None:
    """Print this project's notes as JSON Lines, oldest first."""
    # A note may be older than the secret in it, or than the release that can tell it.
    masked = [replace(stored, text=mask(stored.text, notebook.secrets)) for stored in reversed(notebook.notes())]
    notes = [note_view(stored) for stored in masked]
    if as_json:
        print_json(notes)
    else:
        click.echo("".join(json.dumps(asdict(view)) + "\n" for view in notes), nl=False)
