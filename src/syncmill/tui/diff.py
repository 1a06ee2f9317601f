"""A change as highlighted rows, each of which knows its place in the patch."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest
from pathlib import PurePath
from typing import NamedTuple

from rich.syntax import Syntax
from rich.text import Text

from syncmill.api.diff import Diff
from syncmill.model.review import HunkChoice, LineComment
from syncmill.runs.comparing import Comparison, narrowed
from syncmill.snapshots.decrypted import Decryption, readable_patch
from syncmill.snapshots.patches import FilePatch, Hunk, Line, file_patches, hunks_in
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.tui.text import MOST_LINES, Lines, clipped, cut_notice, line

# So that one generated file cannot crowd out the rest.
_FILE_LINES = 500
_LONE_FILE_LINES = 10_000
_HIGHLIGHTED_CHARACTERS = 200_000
_TINTS = {True: {"+": "on #12301c", "-": "on #3c1618"}, False: {"+": "on #c9f0d2", "-": "on #fad2d0"}}
_SIGNS = {"+": "green", "-": "red"}


class Row(NamedTuple):
    """One line on the screen."""

    text: Text
    place: LineComment | None = None
    """Where a comment on it would be."""
    hunks: tuple[HunkChoice, ...] = ()
    """What picking it picks."""
    line: Line | None = None
    """The line of code, if it is one."""
    starts_file: bool = False


def read_diff(project: Project, diff: Diff, dark: bool) -> list[Row]:
    """Lay a change out file by file. What is too long is cut, and what is past the allowance is not highlighted."""
    store = Store(project)
    with store.in_use():
        comparison = diff.comparison(project, store)
        patches = file_patches(store, comparison.old, comparison.new)
        encrypted = Decryption(store, comparison.old, comparison.new).paths
        rows = [Row(Text(clipped(notice), "yellow")) for notice in comparison.notices if patches]
        allowance = _HIGHLIGHTED_CHARACTERS
        for place, patch in enumerate(patches):
            if len(rows) >= MOST_LINES:
                left_out = sum(_length(later.hunks) for later in patches[place:])
                return [*rows, Row(cut_notice(left_out, "one file at a time, with f"))]
            is_encrypted = patch.new.path in encrypted
            hunks = _decrypted(project, store, comparison, patch) if is_encrypted else patch.hunks
            most = _LONE_FILE_LINES if len(patches) == 1 else _FILE_LINES
            body = list(islice(_body(patch, hunks, is_encrypted), most))
            allowance -= sum(len(row.text) for row in body)
            if place > 0:
                rows.append(Row(line()))
            rows += [_title(patch, is_encrypted), *_highlighted(body, patch.name if allowance > 0 else "", dark)]
            if _length(hunks) > most:
                rest = "this file alone, with f" if len(patches) > 1 else f"`syncmill diff {comparison.candidate.id}`"
                rows.append(Row(cut_notice(_length(hunks) - most, rest)))
    return rows or [Row(line("No changes.", "dim"))]


def only_file(name: str) -> tuple[str, ...]:
    """Give the paths that narrow a diff to one file, whatever characters its name has."""
    return (f":(top,literal){name}",)


def _decrypted(project: Project, store: Store, whole: Comparison, patch: FilePatch) -> tuple[Hunk, ...]:
    alone = narrowed(project, store, whole, only_file(patch.name))
    return hunks_in(patch.name, readable_patch(store, alone.old, alone.new))


def _length(hunks: Sequence[Hunk]) -> int:
    return sum(1 + len(hunk.lines) for hunk in hunks if hunk.lines)


def _whole_file(patch: FilePatch) -> tuple[LineComment, tuple[HunkChoice, ...]]:
    return LineComment(patch.name, 0, "new", "", ""), tuple(hunk.choice for hunk in patch.hunks)


def _title(patch: FilePatch, is_encrypted: bool) -> Row:
    remarks = ["encrypted"] if is_encrypted else patch.remarks
    text = Text.assemble((clipped(patch.name), "bold cyan"))
    if remarks:
        text.append(clipped(f" ({', '.join(remarks)})"), "dim")
    return Row(text, *_whole_file(patch), starts_file=True)


def _body(patch: FilePatch, hunks: Sequence[Hunk], is_encrypted: bool) -> Iterator[Row]:
    """Give a row to each hunk's header and to each of its lines, with no colours yet."""
    file_place, file_hunks = _whole_file(patch)
    for hunk in hunks:
        # An encrypted file is stored as one piece, and its text must not get into a prompt, which is saved.
        picks = file_hunks if is_encrypted else (hunk.choice,)
        if hunk.lines:
            yield Row(Text(clipped(hunk.header), "dim", no_wrap=True, overflow="ellipsis"), file_place, picks)
        for code in hunk.lines:
            quoted = "" if is_encrypted else code.text
            place = LineComment(patch.name, code.new or code.old or 0, "new" if code.new else "old", quoted, "")
            yield Row(Text(clipped(code.text).expandtabs(4)), place, picks, code)


@cache
def _syntax(suffix: str, dark: bool) -> Syntax:
    """Return the highlighter for a suffix. It is looked up once, since a miss searches every installed package."""
    found = Syntax("", Syntax.guess_lexer(f"file{suffix}"))
    return Syntax("", found.lexer or found.default_lexer, theme="ansi_dark" if dark else "ansi_light")


def _highlighted(body: list[Row], name: str, dark: bool) -> list[Row]:
    """Give the lines of code their signs and colours: the code by its language, and the background by its sign."""
    source = "".join(f"{row.text.plain}\n" if row.line else "\n" for row in body)
    colored: Lines = list(_syntax(PurePath(name).suffix, dark).highlight(source).split("\n", allow_blank=True))
    rows = []
    for row, code in zip_longest(body, colored[: len(body)], fillvalue=None):
        assert row
        if row.line is None:
            rows.append(row)
            continue
        sign = row.line.sign
        shown = Text(f"{sign}{row.text.plain}", _TINTS[dark].get(sign, ""), overflow="fold")
        shown.stylize(_SIGNS.get(sign, ""), 0, 1)
        # A lexer may drop a character, such as a byte order mark, and the patch is what counts.
        if code and code.plain == row.text.plain:
            shown.spans += [span.move(1) for span in code.spans]
        if not row.line.content.endswith(b"\n"):
            shown.append(" (no newline at the end)", "dim italic")
        rows.append(row._replace(text=shown))
    return rows
