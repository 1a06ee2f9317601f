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
from syncmill.memory.migration import Migrations
from syncmill.state.project import open_database
from syncmill.system.problem import Problem
from syncmill.system.text import count
from syncmill.views.migrations import (
    MigrationView,
    PlannedMigration,
    RolledBackMigration,
    VerifiedMigration,
    migration_view,
)

_BACKEND = click.Choice(get_args(BackendName))
_name_argument = click.argument("name", metavar="MIGRATION")


def _with_migrations(callback: Callback) -> Callback:
    """Pass the migrations first, while holding the job that keeps other migration commands waiting."""

    @wraps(callback)
    def claimed(settings: Settings, **options: Any) -> None:
        database = open_database()
        with Jobs(database).claim("memory migration", wait=True):
            callback(Migrations(database, settings.memory), **options)

    return json_option(with_settings(claimed))


def _report(view: MigrationView, text: str, as_json: bool) -> None:
    if as_json:
        print_json(view)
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
    text += f"Next: syncmill memory migration apply {planned.id}"
    _report(PlannedMigration(**asdict(migration_view(planned)), snapshot=str(snapshot)), text, as_json)


@migration_command.command("list")
@_with_migrations
def list_migrations(migrations: Migrations, as_json: bool) -> None:
    """List the migrations."""
    views = [migration_view(migration) for migration in migrations.all()]
    if as_json:
        print_json(views)
    else:
        rows = [(view.id, view.state, view.source, view.destination, view.notes) for view in views]
        table(("MIGRATION", "STATE", "FROM", "TO", "NOTES"), rows)


@migration_command.command("apply")
@_name_argument
@_with_migrations
def apply_migration(migrations: Migrations, name: str, as_json: bool) -> None:
    """Write the snapshot to the destination. Run it again to resume."""
    done = migrations.apply(migrations.find(name))
    text = f"Copied {count(done.notes, 'note')}.\nNext: syncmill memory migration verify {done.id}"
    _report(migration_view(done), text, as_json)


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
    view = VerifiedMigration(
        **asdict(migration_view(migration)),
        ok=ok,
        same=len(found.same),
        changed=tuple(found.changed),
        missing=tuple(found.missing),
    )
    _report(view, text, as_json)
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
    view = RolledBackMigration(**asdict(migration_view(migration)), deleted=len(found.same), kept=tuple(found.changed))
    _report(view, text, as_json)
