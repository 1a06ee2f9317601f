"""A patch as highlighted lines."""

import re
from functools import cache
from pathlib import PurePath

from rich.syntax import Syntax
from rich.text import Text

from syncmill.tui.text import MOST_LINES, Lines, clipped, cut_notice, line

# So that one generated file cannot crowd out the rest.
_FILE_LINES = 500
_HIGHLIGHTED_CHARACTERS = 200_000
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
_NOISE = ("index ", "--- ", "+++ ", "similarity ", "rename to ")
_TINTS = {True: {"+": "on #12301c", "-": "on #3c1618"}, False: {"+": "on #c9f0d2", "-": "on #fad2d0"}}
_SIGNS = {"+": "green", "-": "red"}


def diff_lines(patch: bytes, candidate: str, *, dark: bool) -> Lines:
    """Show a patch file by file. What is too long is cut, and what is past the allowance is not highlighted."""
    lines: Lines = []
    whole_diff = f"`syncmill diff {candidate}`"
    allowance = _HIGHLIGHTED_CHARACTERS
    files = _FILE.split(patch.decode(errors="backslashreplace"))[1:]
    for place, file in enumerate(files):
        if len(lines) >= MOST_LINES:
            left_out = sum(later.count("\n") for later in files[place:])
            return [*lines, cut_notice(left_out, whole_diff)]
        if place > 0:
            lines.append(line())
        head, has_hunks, hunks = file.partition("\n@@")
        name = _file_name(head)
        lines.append(Text(clipped(name), "bold cyan"))
        facts = head.splitlines()[1:]
        lines += [Text(clipped(fact), "dim") for fact in facts if not fact.startswith(_NOISE)]
        if not has_hunks:
            continue
        *shown, rest = f"@@{hunks}".split("\n", _FILE_LINES)
        body = [clipped(raw.removesuffix("\r")).expandtabs(4) for raw in shown]
        allowance -= sum(map(len, body))
        lines += _highlighted(body, name if allowance > 0 else "", dark)
        if rest:
            lines.append(cut_notice(rest.count("\n"), whole_diff))
    return lines


def _file_name(head: str) -> str:
    """Read a file's new name from what comes before its hunks."""
    renamed = head.partition("\nrename to ")[2].partition("\n")[0]
    if renamed:
        return renamed
    # The first line has the same name twice, and a name may have spaces.
    names = head.splitlines()[0]
    return names[len(names) // 2 + 1 :].replace("b/", "", 1)


@cache
def _syntax(suffix: str, dark: bool) -> Syntax:
    """Return the highlighter for a suffix. It is looked up once, since a miss searches every installed package."""
    found = Syntax("", Syntax.guess_lexer(f"file{suffix}"))
    return Syntax("", found.lexer or found.default_lexer, theme="ansi_dark" if dark else "ansi_light")


def _highlighted(body: list[str], name: str, dark: bool) -> Lines:
    """Colour the lines of a file's hunks: the code by its language, and the background by its sign."""
    syntax = _syntax(PurePath(name.removesuffix('"')).suffix, dark)
    unsigned = [raw[1:] if raw.startswith((" ", "+", "-")) else "" for raw in body]
    code = syntax.highlight("".join(f"{text}\n" for text in unsigned))
    lines = []
    for raw, colored in zip(body, code.split("\n", allow_blank=True), strict=False):
        sign = raw[:1]
        shown = Text(raw, "dim" if sign in "@\\" else _TINTS[dark].get(sign, ""), overflow="fold")
        shown.stylize(_SIGNS.get(sign, ""), 0, 1)
        # A lexer may drop a character, such as a byte order mark, and the patch is what counts.
        if colored.plain == raw[1:]:
            shown.spans += [span.move(1) for span in colored.spans]
        lines.append(shown)
    return lines
