"""`sync pack`."""

import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from syncmill.cli.options import json_option
from syncmill.cli.output import color_option, note, print_json, say, table
from syncmill.cli.review import print_patch
from syncmill.cli.sync.options import DRY_RUN
from syncmill.cli.sync.report import print_lines, remark_lines
from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.packs.address import NAME, parse_address
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem, nearest
from syncmill.system.text import count

if TYPE_CHECKING:
    from syncmill.sync.packs.fetch import Fetched

_yes_option = click.option("-y", "--yes", is_flag=True, help="Accept the text, hidden characters too, unasked.")
_NEXT = "Next: syncmill sync"


@click.group("pack")
def pack_verb() -> None:
    """Shared Markdown from a git repository, pinned to a commit, that joins the canon."""


def _require(lockfile: Lockfile, *names: str) -> None:
    for name in (name for name in names if name not in lockfile.packs):
        close = nearest(name, lockfile.packs)
        raise Problem(f"there is no pack {name!r}", f"Did you mean `{close}`?" if close else "None is added yet.")


def _review(lockfile: Lockfile, fetched: Mapping[str, "Fetched"], dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show the text, and pin all of the packs or none."""
    from syncmill.sync.packs.preview import preview

    scanner, documents, changed, hidden = SecretScanner(), [], {}, 0
    for name, (pack, texts, left_out) in fetched.items():
        old = lockfile.texts(name) if name in lockfile.packs else None
        shown = preview(name, old or {}, texts, scanner)
        hidden += shown.hidden
        if (pack, texts) != (lockfile.packs.get(name), old):
            changed[name] = (pack, texts)
        details = {"changed": name in changed, "files": list(texts), "left_out": left_out, **shown._asdict()}
        documents.append({"name": name, **asdict(pack), **details})
        if not as_json:
            print_patch(shown.diff.encode())
            print_lines(remark_lines(left_out if name in changed else ()))
            if shown.hidden:
                say(f"{name} adds {count(shown.hidden, 'hidden character')}, shown as <U+XXXX>.", fg="yellow")
    if changed and not dry_run:
        if not yes:
            _ask(hidden, is_interactive=sys.stdin.isatty() and sys.stdout.isatty() and not as_json)
        with writing(open_database()) as writer:
            lockfile.save(writer, changed)
    if as_json:
        print_json({"dry_run": dry_run, "packs": documents})
        return
    for name, each in fetched.items():
        outcome = "is up to date at" if name not in changed else "would be pinned to" if dry_run else "is pinned to"
        say(f"{name} {outcome} {each.pack.commit[:12]}.")
    if changed and not dry_run:
        say(_NEXT)


def _ask(hidden: int, *, is_interactive: bool) -> None:
    if is_interactive:
        if not click.confirm("Give this text to every agent?", err=True):
            note("Nothing was changed.")
            sys.exit(1)
    elif hidden:
        raise Problem(
            f"the text has {count(hidden, 'hidden character')}, which a model would read",
            "`--dry-run` shows where, and `--yes` accepts them. Nothing was changed.",
        )


@pack_verb.command("add")
@click.argument("address")
@click.option("--name", metavar="NAME", help="By default, that of its repository and folder.")
@DRY_RUN
@_yes_option
@json_option
@color_option
def add_verb(address: str, name: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Fetch owner/repo[@ref][:dir], show it and pin it. A git URL or ./path can stand for owner/repo."""
    from syncmill.sync.packs.fetch import fetch

    if name is not None and not re.fullmatch(NAME, name):
        raise click.BadParameter("use letters, digits, dots and hyphens.", param_hint="--name")
    lockfile, pack = Lockfile(Disk()), parse_address(address)
    same = [each for each, known in lockfile.packs.items() if (known.url, known.dir) == (pack.url, pack.dir)]
    name = name or next(iter(same), pack.default_name)
    if name in lockfile.packs and name not in same:
        raise Problem(f"another pack is called {name}", "Give this one a `--name`.")
    if same and name not in same:
        raise Problem(f"that pack is already there as {same[0]}", "Remove it first, to rename it.")
    _review(lockfile, {name: fetch(pack)}, dry_run, yes, as_json)


@pack_verb.command("update")
@click.argument("names", nargs=-1)
@click.option("--pinned", is_flag=True, help="Fetch the pinned commits, as on a new machine.")
@DRY_RUN
@_yes_option
@json_option
@color_option
def update_verb(names: tuple[str, ...], pinned: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Show what has changed under each pack's ref, and pin that. Default: every pack."""
    from syncmill.sync.packs.fetch import fetch

    lockfile = Lockfile(Disk())
    _require(lockfile, *names)
    if not (lockfile.packs or as_json):
        say("No packs.")
    fetched = {name: fetch(lockfile.packs[name], pinned=pinned) for name in names or lockfile.packs}
    _review(lockfile, fetched, dry_run, yes, as_json)


@pack_verb.command("remove")
@click.argument("name")
@DRY_RUN
@json_option
def remove_verb(name: str, dry_run: bool, as_json: bool) -> None:
    """Unpin a pack. Its text leaves every agent at the next sync."""
    lockfile = Lockfile(Disk())
    _require(lockfile, name)
    if not dry_run:
        with writing(open_database()) as writer:
            lockfile.save(writer, {name: None})
    if as_json:
        print_json({"name": name, **asdict(lockfile.packs[name]), "dry_run": dry_run})
    else:
        say(f"Would remove {name}." if dry_run else f"Removed {name}.\n{_NEXT}")


@pack_verb.command("list")
@json_option
@color_option
def list_verb(as_json: bool) -> None:
    """List the packs and their pins."""
    lockfile = Lockfile(Disk())
    packs = [
        {"name": name, **asdict(pack), "files": list(lockfile.texts(name) or ())}
        for name, pack in lockfile.packs.items()
    ]
    rows = [
        (
            each["name"],
            each["ref"],
            each["commit"][:12],
            len(each["files"]) or "not fetched",
            f"{each['url']}:{each['dir']}".rstrip(":"),
        )
        for each in packs
    ]
    if as_json:
        print_json(packs)
    elif rows:
        table(("PACK", "REF", "COMMIT", "FILES", "FROM"), rows)
    else:
        say("No packs.")
