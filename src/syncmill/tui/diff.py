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
    lines: Lines = []
    whole, allowance = f"`syncmill diff {candidate}`", _HIGHLIGHTED_CHARACTERS
    parts = _FILE.split(patch.decode(errors="backslashreplace"))[1:]
    for place, part in enumerate(parts):
        if len(lines) >= MOST_LINES:
            return [*lines, cut_notice(sum(each.count("\n") for each in parts[place:]), whole)]
        head, found, hunks = part.partition("\n@@")
        names, *facts = head.splitlines()
        renamed = head.partition("\nrename to ")[2].partition("\n")[0]
        name = renamed or names[len(names) // 2 + 1 :].replace("b/", "", 1)
        lines += [line()] * bool(place) + [Text(clipped(name), "bold cyan")]
        lines += [Text(clipped(fact), "dim") for fact in facts if not fact.startswith(_NOISE)]
        if found:
            *body, rest = f"@@{hunks}".split("\n", _FILE_LINES)
            body = [clipped(each.removesuffix("\r")).expandtabs(4) for each in body]
            allowance -= sum(map(len, body))
            lines += _highlighted(body, name if allowance > 0 else "", dark)
            lines += [cut_notice(rest.count("\n"), whole)] if rest else []
    return lines


@cache
def _syntax(suffix: str, dark: bool) -> Syntax:
    """The lexer is looked up once, since a miss searches every installed package."""
    found = Syntax("", Syntax.guess_lexer(f"file{suffix}"))
    return Syntax("", found.lexer or found.default_lexer, theme="ansi_dark" if dark else "ansi_light")


def _highlighted(body: list[str], name: str, dark: bool) -> Lines:
    syntax = _syntax(PurePath(name.removesuffix('"')).suffix, dark)
    code = syntax.highlight("".join(f"{each[1:] * (each[:1] in ' +-')}\n" for each in body))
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
