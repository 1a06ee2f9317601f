"""`syncmill sync pack`."""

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
from syncmill.sync.writer import writing
from syncmill.system.text import count

if TYPE_CHECKING:
    from syncmill.sync.packs.fetch import Fetched
    from syncmill.sync.packs.review import PackReview

_yes_option = click.option("-y", "--yes", is_flag=True, help="Accept the text, hidden characters too, unasked.")
_NEXT = "Next: syncmill sync"


@click.group("pack")
def pack_verb() -> None:
    """Shared Markdown from a git repository, pinned to a commit, that joins the canon."""


def _review_and_pin(
    lockfile: Lockfile, fetched: Mapping[str, "Fetched"], dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Show the text, ask if there is someone to ask, and pin the packs."""
    from syncmill.sync.packs.review import pin, review

    reviews = review(lockfile, fetched)
    if not as_json:
        for pack in reviews:
            _print_review(pack)

    will_pin = not dry_run and any(pack.is_changed for pack in reviews)
    if will_pin:
        should_ask = not yes and not as_json and sys.stdin.isatty() and sys.stdout.isatty()
        if should_ask and not click.confirm("Give this text to every agent?", err=True):
            note("Nothing was changed.")
            sys.exit(1)
        pin(lockfile, reviews, accept_hidden=yes or should_ask)

    if as_json:
        print_json({"dry_run": dry_run, "packs": [_review_document(pack) for pack in reviews]})
        return
    pinned = "would be pinned to" if dry_run else "is pinned to"
    for pack in reviews:
        outcome = pinned if pack.is_changed else "is up to date at"
        say(f"{pack.name} {outcome} {pack.fetched.pack.commit[:12]}.")
    if will_pin:
        say(_NEXT)


def _print_review(pack: "PackReview") -> None:
    print_patch(pack.preview.diff.encode())
    if pack.is_changed:
        print_lines(remark_lines(pack.fetched.left_out))
    if pack.preview.hidden:
        say(f"{pack.name} adds {count(pack.preview.hidden, 'hidden character')}, shown as <U+XXXX>.", fg="yellow")


def _review_document(pack: "PackReview") -> dict[str, object]:
    return {
        "name": pack.name,
        **asdict(pack.fetched.pack),
        "changed": pack.is_changed,
        "files": list(pack.fetched.texts),
        "left_out": pack.fetched.left_out,
        "diff": pack.preview.diff,
        "hidden": pack.preview.hidden,
    }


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
    lockfile = Lockfile(Disk())
    pack = parse_address(address)
    name = lockfile.name_for(pack, name)
    _review_and_pin(lockfile, {name: fetch(pack)}, dry_run, yes, as_json)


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
    for name in names:
        lockfile.require(name)
    if not (lockfile.packs or as_json):
        say("No packs.")
    fetched = {name: fetch(lockfile.packs[name], pinned=pinned) for name in names or lockfile.packs}
    _review_and_pin(lockfile, fetched, dry_run, yes, as_json)


@pack_verb.command("remove")
@click.argument("name")
@DRY_RUN
@json_option
def remove_verb(name: str, dry_run: bool, as_json: bool) -> None:
    """Unpin a pack. Its text leaves every agent at the next sync."""
    lockfile = Lockfile(Disk())
    lockfile.require(name)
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
    documents = []
    rows = []
    for name, pack in lockfile.packs.items():
        files = list(lockfile.texts(name) or ())
        documents.append({"name": name, **asdict(pack), "files": files})
        address = f"{pack.url}:{pack.dir}".rstrip(":")
        rows.append((name, pack.ref, pack.commit[:12], len(files) or "not fetched", address))
    if as_json:
        print_json(documents)
    elif rows:
        table(("PACK", "REF", "COMMIT", "FILES", "FROM"), rows)
    else:
        say("No packs.")
