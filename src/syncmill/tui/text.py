"""The one way that text gets on the screen. Widgets read a `str` as markup, so they are given only these lines."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.cells import cell_len
from rich.text import Text

from syncmill.system.problem import Problem
from syncmill.system.text import one_line, printable
from syncmill.views.colors import COLORS

MOST_LINES = 2000
MOST_CHARACTERS = 2000
"""The most that is shown of one line."""
_WIDEST_CELL = 32
_COLORS = COLORS | {"needs an answer": COLORS["needs_input"], "to review": COLORS["pending"]}

Lines = list[Text]


def line(text: str = "", style: str = "") -> Text:
    """Make one line, which is cut and never wrapped."""
    return Text(one_line(text, 400), style, no_wrap=True, overflow="ellipsis")


def word(text: str) -> Text:
    """Give a state or a verdict its colour."""
    return line(text, _COLORS.get(text.partition(",")[0], ""))


def joined(*parts: Text, gap: str = "  ") -> Text:
    """Join the parts that are not empty into one line."""
    return Text(gap, no_wrap=True, overflow="ellipsis").join(part for part in parts if part)


def clipped(text: str) -> str:
    """Make one line safe and short enough to show, with its spacing kept."""
    shown = printable(text[:MOST_CHARACTERS])
    more = len(text) - MOST_CHARACTERS
    return f"{shown} [{more:,} more characters]" if more > 0 else shown


def paragraphs(text: str, style: str = "", *, most: int = MOST_LINES, rest: str = "") -> Lines:
    """Make lines that wrap. `rest` says where to read what is cut."""
    *shown, last = text.replace("\r\n", "\n").rstrip("\n").split("\n", most)
    lines = [Text(clipped(paragraph), style) for paragraph in shown]
    if len(shown) < most:
        return [*lines, Text(clipped(last), style)]
    return [*lines, cut_notice(last.count("\n") + 1, rest)]


def cut_notice(lines: int, rest: str = "") -> Text:
    pointer = f"; see {rest}" if rest else ""
    return Text(printable(f"[{lines:,} more lines{pointer}]"), "italic yellow")


def error_text(problem: Problem) -> str:
    """Write an error with its hint, if it has one."""
    if not problem.hint:
        return f"Error: {problem.cause}"
    return f"Error: {problem.cause}\nHint: {problem.hint}"


def heading(text: str) -> Lines:
    return [line(), line(text, "bold")]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Lines:
    """Lay out the header, then a line for each row.

    An empty column is left out, and the last takes what room is left.
    """
    body = []
    for row in rows:
        body.append([one_line(str(cell), 400) for cell in row])
    columns = list(zip(header, *body, strict=True))
    if body:
        columns = [column for column in columns if any(column[1:])]
    widths = [min(_WIDEST_CELL, max(map(cell_len, column))) for column in columns[:-1]]

    lines = []
    for number, texts in enumerate(zip(*columns, strict=True)):
        cells = [line(text, "dim") if number == 0 else word(text) for text in texts]
        for cell, width in zip(cells, widths, strict=False):
            cell.truncate(width, overflow="ellipsis", pad=True)
        lines.append(joined(*cells))
    return lines


def bare_table(rows: Sequence[Sequence[object]]) -> Lines:
    """Lay out a table that has no header."""
    if not rows:
        return []
    blank_header = ["" for _ in rows[0]]
    return table(blank_header, rows)[1:]


def age(moment: str) -> str:
    """Say how long ago a time in ISO 8601 was, as in `3h`."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"
