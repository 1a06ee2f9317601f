"""The one way that text gets on the screen. Widgets read a `str` as markup, so they are given only these lines."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich.cells import cell_len
from rich.text import Text

from syncmill.system.text import one_line, printable
from syncmill.views.colors import COLORS

MOST_LINES = 2000
MOST_CHARACTERS = 2000
"""Of one line."""
_WIDEST_CELL = 32

Lines = list[Text]


def line(text: str = "", style: str = "") -> Text:
    """It is never wrapped."""
    return Text(one_line(text, 400), style, no_wrap=True, overflow="ellipsis")


def word(text: str) -> Text:
    """A state or a verdict, in its colour."""
    return line(text, COLORS.get(text, ""))


def joined(*parts: Text, gap: str = "  ") -> Text:
    return Text(gap, no_wrap=True, overflow="ellipsis").join(part for part in parts if part)


def clipped(text: str) -> str:
    """One line, with its spacing kept."""
    more = len(text) - MOST_CHARACTERS
    return printable(text[:MOST_CHARACTERS]) + f" [{more:,} more characters]" * (more > 0)


def paragraphs(text: str, style: str = "", *, most: int = MOST_LINES, rest: str = "") -> Lines:
    """They wrap. `rest` says where to read what is cut."""
    *shown, last = text.replace("\r\n", "\n").rstrip("\n").split("\n", most)
    lines = [Text(clipped(each), style) for each in shown]
    if len(shown) < most:
        return [*lines, Text(clipped(last), style)]
    return [*lines, cut_notice(last.count("\n") + 1, rest)]


def cut_notice(lines: int, rest: str = "") -> Text:
    return Text(printable(f"[{lines:,} more lines" + f"; see {rest}" * bool(rest) + "]"), "italic yellow")


def heading(text: str) -> Lines:
    return [line(), line(text, "bold")]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Lines:
    """The header, then a line for each row. An empty column is left out, and the last takes what room is left."""
    given = [header, *([one_line(str(cell), 400) for cell in row] for row in rows)]
    columns = [column for column in zip(*given, strict=True) if any(column[1:]) or not given[1:]]
    cells = list(zip(*columns, strict=True))
    widths = [min(_WIDEST_CELL, max(map(cell_len, column))) for column in columns[:-1]]
    lines = []
    for row in cells:
        shown = [line(cell, "dim") if row is cells[0] else word(cell) for cell in row]
        for cell, width in zip(shown, widths, strict=False):
            cell.truncate(width, overflow="ellipsis", pad=True)
        lines.append(joined(*shown))
    return lines


def age(moment: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size:.0f}{unit}" for unit, size in units if seconds >= size), "now")
