"""`memory migration plan`, `list`, `apply`, `verify` and `rollback`."""

import sys
from functools import wraps
from typing import Any, get_args

import click
from msgspec.structs import asdict

from syncmill.cli.options import Callback, json_option, with_settings
from syncmill.cli.output import print_json, say, table
from syncmill.config.schema import BackendName, Settings
from syncmill.jobs import Jobs
from syncmill.memory.migration import Migration, Migrations
from syncmill.state.project import open_database
from syncmill.system.problem import Problem
from syncmill.system.text import count

_BACKEND = click.Choice(get_args(BackendName))
_name_argument = click.argument("name", metavar="MIGRATION")


def _with_migrations(callback: Callback) -> Callback:
    @wraps(callback)
    def claimed(settings: Settings, **options: Any) -> None:
        database = open_database()
        with Jobs(database).claim("memory migration", wait=True):
            callback(Migrations(database, settings.memory), **options)

    return json_option(with_settings(claimed))


def _report(migration: Migration, text: str, as_json: bool, **details: object) -> None:
    if as_json:
        print_json(asdict(migration) | details)
    else:
        say(text)


@click.group("migration")
def migration_command() -> None:
    """Copy every project's notes to another backend."""


@migration_command.command("plan")
@click.option("--from", "source", type=_BACKEND, required=True)
@click.option("--to", "destination", type=_BACKEND, required=True)
@click.option("--namespace", "namespaces", multiple=True, metavar="PATTERN", help="Default: shared, agent-runtime:*.")
@_with_migrations
def plan_migration(
    migrations: Migrations, source: str, destination: str, namespaces: tuple[str, ...], as_json: bool
) -> None:
    """Take a snapshot of the source, and check that the destination has room."""
    planned = migrations.plan(source, destination, namespaces)
    snapshot = migrations.snapshot_path(planned)
    text = f"Planned {planned.id}: {count(planned.notes, 'note')} from {source} to {planned.location}.\n"
    text += f"They are copied in plain text to {snapshot}; delete it when you need no rollback.\n"
    _report(planned, f"{text}Next: syncmill memory migration apply {planned.id}", as_json, snapshot=str(snapshot))


@migration_command.command("list")
@_with_migrations
def list_migrations(migrations: Migrations, as_json: bool) -> None:
    """List the migrations."""
    if as_json:
        print_json([*map(asdict, migrations.all())])
    else:
        rows = [(each.id, each.state, each.source, each.destination, each.notes) for each in migrations.all()]
        table(("MIGRATION", "STATE", "FROM", "TO", "NOTES"), rows)


@migration_command.command("apply")
@_name_argument
@_with_migrations
def apply_migration(migrations: Migrations, name: str, as_json: bool) -> None:
    """Write the snapshot to the destination. Run it again to resume."""
    done = migrations.apply(migrations.find(name))
    _report(done, f"Copied {count(done.notes, 'note')}.\nNext: syncmill memory migration verify {done.id}", as_json)


@migration_command.command("verify")
@_name_argument
@_with_migrations
def verify_migration(migrations: Migrations, name: str, as_json: bool) -> None:
    """Check that the destination holds every note exactly."""
    migration = migrations.find(name)
    found = migrations.verify(migration)
    ok = not (found.changed or found.missing)
    text = f"{len(found.same)} the same, {len(found.changed)} changed, {len(found.missing)} missing."
    if ok:
        text += f'\nTo switch, set `[memory] backend = "{migration.destination}"`.'
    _report(migration, text, as_json, ok=ok, same=len(found.same), changed=found.changed, missing=found.missing)
    sys.exit(0 if ok else 1)


@migration_command.command("rollback")
@_name_argument
@click.option("--yes", is_flag=True, help="Really delete.")
@_with_migrations
def roll_back_migration(migrations: Migrations, name: str, yes: bool, as_json: bool) -> None:
    """Delete from the destination the notes that it wrote, unless they have changed."""
    migration = migrations.find(name)
    if not yes:
        raise Problem(
            f"this would delete up to {count(migration.begun, 'note')} from {migration.destination}", "Add `--yes`."
        )
    migration, found = migrations.roll_back(migration)
    text = f"Deleted {count(len(found.same), 'note')}, and kept {len(found.changed)} that had changed."
    _report(migration, text, as_json, deleted=len(found.same), kept=found.changed)
