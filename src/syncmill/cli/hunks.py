"""`apply -p`: asking which hunks to take."""

import sys

import click

from syncmill.cli.consent import can_ask
from syncmill.cli.output import say
from syncmill.model.review import HunkChoice
from syncmill.snapshots.patches import FilePatch, Hunk
from syncmill.system.problem import Problem

_COLORS = {"+": "green", "-": "red"}
_KEYS = "y: take it; n: leave it; a, d: take or leave the rest of this file; q: leave all the rest"


def pick_hunks(patches: list[FilePatch]) -> tuple[HunkChoice, ...]:
    """Show each hunk on the terminal, and return those that the user wants."""
    if not can_ask():
        raise Problem("-p needs a terminal", "Name paths after `--`, or hunks with `--hunk FILE:NUMBER`.")
    say(_KEYS, err=True)
    chosen: list[HunkChoice] = []
    for patch in patches:
        remarks = f" ({', '.join(patch.remarks)})" if patch.remarks else ""
        say(f"\n{patch.name}{remarks}", err=True, bold=True)
        for position, hunk in enumerate(patch.hunks):
            key = _ask(hunk, f"{position + 1}/{len(patch.hunks)}")
            if key == "q":
                return tuple(chosen)
            if key == "y":
                chosen.append(hunk.choice)
            if key == "a":
                chosen += [later.choice for later in patch.hunks[position:]]
            if key in ("a", "d"):
                break
    return tuple(chosen)


def _ask(hunk: Hunk, place: str) -> str:
    if hunk.lines:
        say(hunk.header, err=True, fg="cyan")
    for line in hunk.lines:
        say(line.sign + line.text, err=True, fg=_COLORS.get(line.sign))
    while True:
        click.echo(f"({place}) Take this? [y,n,a,d,q] ", nl=False, err=True)
        answer = sys.stdin.readline()
        if not answer:
            raise click.Abort
        if (key := answer.strip().lower()) in ("y", "n", "a", "d", "q"):
            return key
        say(_KEYS, err=True)
