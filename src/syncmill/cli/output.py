"""Printing. All text passes through `printable` here, so none from an agent acts on the terminal."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import click
from msgspec import to_builtins

from syncmill.system.problem import Problem
from syncmill.system.text import one_line, printable
from syncmill.views.colors import COLORS

_GAP = "  "


def _remember_color(context: click.Context, _: click.Parameter, value: bool | None) -> None:
    if value is not None:
        context.meta["color"] = value


color_option = click.option(
    "--color/--no-color", default=None, expose_value=False, callback=_remember_color, help="Force or forbid colour."
)


def use_color(*, err: bool = False) -> bool:
    """Decide on colour: by the flag, else by the usual variables, else by whether the stream is a terminal."""
    context = click.get_current_context(silent=True)
    if context and "color" in context.meta:
        return bool(context.meta["color"])
    if os.environ.get("NO_COLOR"):
        return False
    if any(os.environ.get(name, "0") not in ("", "0") for name in ("FORCE_COLOR", "CLICOLOR_FORCE")):
        return True
    stream = sys.stderr if err else sys.stdout
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Print a line, styled as `click.style` would."""
    text = printable(text)
    click.echo(click.style(text, **style) if style else text, err=err, color=use_color(err=err))


def note(text: str) -> None:
    """Print on stderr. A terminal that has hung up must not stop the work from being saved."""
    with suppress(OSError):
        say(text, err=True)


def fail(problem: Problem) -> NoReturn:
    """Print a problem with its hint, and exit with 1."""
    note(f"Error: {problem.cause}\nHint: {problem.hint}")
    sys.exit(1)


def as_json_text(document: object) -> str:
    """Write a view, or lists and dictionaries that hold views, as indented JSON in ASCII."""
    import json

    return json.dumps(document, indent=2, default=to_builtins)


def print_json(document: object) -> None:
    click.echo(as_json_text(document))


def write_output(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}", "Name a file that you can write.") from None


def write_page(path: Path, page: str, as_json: bool) -> None:
    """Write an HTML page to a file, or to stdout if the path is `-`."""
    if str(path) == "-":
        if as_json:
            raise click.UsageError("--html - and --json would both write to stdout.")
        click.echo(page.encode(), nl=False)
        return
    write_output(path, page)
    note(f"Wrote {path}. Masking can miss a secret, so read it through before you send it.")


def _colored(cell: str) -> str:
    """Colour a cell that holds only the name of a state or a verdict."""
    word = cell.strip()
    return cell.replace(word, click.style(word, COLORS[word])) if word in COLORS else cell


def _cell_text(cell: object) -> str:
    """Write a cell on one line. A single space stays, since it holds an empty column open."""
    return " " if cell == " " else one_line(str(cell), 400)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print rows in aligned columns. The last column is cut to fit a terminal."""
    body = []
    for row in rows:
        body.append([_cell_text(cell) for cell in row])
    widths = []
    for column in range(len(header) - 1):
        widths.append(max(len(cells[column]) for cells in (header, *body)))
    last_width = 100
    if sys.stdout.isatty():
        taken = sum(widths) + len(_GAP) * len(widths)
        last_width = max(os.get_terminal_size().columns - taken, 30)

    def aligned(cells: Sequence[str]) -> list[str]:
        padded = [cell.ljust(width) for cell, width in zip(cells[:-1], widths, strict=False)]
        return [*padded, one_line(cells[-1], last_width)]

    lines = [click.style(_GAP.join(aligned(header)).rstrip(), dim=True)]
    for cells in body:
        lines.append(_GAP.join(_colored(cell) for cell in aligned(cells)).rstrip())
    click.echo("\n".join(lines), color=use_color())
