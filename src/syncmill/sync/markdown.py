"""As much Markdown as sync needs: fences, headings, entries and front matter."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")
_RULER = re.compile(r"(?:-{3,}|\*{3,}|={3,})[ \t]*$")
_TOOLS = re.compile(r"<!-- *syncmill:(only|skip) ++([\w ,.-]*?)-->")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"[ \t]*([\w-]+):(?:[ \t]+(.*))?$")
_BLOCK_SCALAR_SIGNS = (">", "|", ">-", "|-")
# A code span, or else an `@` word, whose path is the second group.
_CODE_OR_MENTION = re.compile(r"(`+)[^`\n]{0,2000}\1|(?<![\w`\\@.+/-])@([\w~./\"-][^\s`]*(?<![.,;:!?)*]))")


class Piece(NamedTuple):
    """A paragraph or a list item, with the headings above it and the tools that its section is for."""

    text: str
    headings: tuple[str, ...]
    line: int
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def overlaps(self, lines: Collection[int]) -> list[int]:
        """List those of these line numbers that the piece is on."""
        last = self.line + self.text.count("\n")
        return [number for number in range(self.line, last + 1) if number in lines]


def normalised(text: str) -> str:
    """Drop a BOM, and make every line end a newline."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_item(text: str) -> bool:
    return _ITEM.match(text) is not None


def fence_after(line: str, fence: str) -> str:
    """Return the fence that is open after a line, given the one before it."""
    if fence:
        stripped = line.strip()
        closes = stripped.startswith(fence) and not stripped.strip(fence[0])
        return "" if closes else fence
    opened = _FENCE.match(line)
    return opened[1] if opened else ""


def fenced(lines: Sequence[str]) -> tuple[list[bool], str]:
    """Tell which lines are part of a code block, and return the fence that is still open at the end."""
    is_code = []
    fence = ""
    for line in lines:
        was_open = bool(fence)
        fence = fence_after(line, fence)
        is_code.append(was_open or bool(fence))
    return is_code, fence


def with_code_flags(text: str) -> list[tuple[str, bool]]:
    """List each line of a text, and whether it is part of a code block."""
    lines = text.split("\n")
    is_code, _ = fenced(lines)
    return list(zip(lines, is_code, strict=True))


class _Line(NamedTuple):
    number: int
    text: str
    is_code: bool


class _Section(NamedTuple):
    level: int
    title: str
    lines: list[_Line]
    tools: dict[str, tuple[str, ...]]
    """The names in its `only` and `skip` comments."""


def _sections(text: str) -> Iterator[_Section]:
    """Cut a text at its headings. Headings, rulers and our comments leave blank lines."""
    lines = text.rstrip("\n").split("\n")
    code_flags, open_fence = fenced(lines)
    # An open fence would swallow whatever comes after it in a block, so it is closed.
    lines.append(open_fence)
    code_flags.append(bool(open_fence))

    section = _Section(0, "", [], {})
    for number, (line, is_code) in enumerate(zip(lines, code_flags, strict=True), 1):
        if not is_code:
            heading = HEADING.match(line)
            if heading:
                yield section
                title = re.sub(r" #+$", "", _TOOLS.sub("", heading[2]).strip())
                section = _Section(len(heading[1]), title, [], {})
            for kind, names in _TOOLS.findall(line):
                section.tools[kind] = tuple(names.replace(",", " ").split()) or ("nobody",)
            line = "" if heading or _RULER.match(line) else _TOOLS.sub("", line)
            if line.isspace():
                line = ""
        section.lines.append(_Line(number, line, is_code))
    yield section


def _paragraphs(section: _Section) -> Iterator[tuple[int, str]]:
    """Yield the first line's number and the text of each paragraph or list item."""
    groups: list[tuple[int, list[str]]] = []
    for number, line, is_code in section.lines:
        if not groups:
            if line:
                groups.append((number, [line]))
            continue
        _, current = groups[-1]
        is_at_margin = bool(line) and not line[0].isspace() and not is_code
        is_after_blank = not current[-1]
        if is_at_margin and (is_after_blank or is_item(line)):
            groups.append((number, [line]))
        else:
            current.append(line)
    for number, lines in groups:
        text = "\n".join(lines).rstrip()
        if text[:1].isspace():
            text = textwrap.dedent(text).lstrip()
        yield number, text


def pieces(text: str) -> Iterator[Piece]:
    """Yield the paragraphs and list items, each with what is indented under it.

    A code block stays with the text before it.
    """
    stack: list[_Section] = []
    for section in _sections(text):
        stack = [outer for outer in stack if outer.level < section.level]
        stack.append(section)
        titles: tuple[str, ...] = ()
        only: tuple[str, ...] = ()
        skip: tuple[str, ...] = ()
        for enclosing in stack:
            # A document's title says nothing about a section below it.
            if enclosing.title and (enclosing.level > 1 or enclosing is section):
                titles += (enclosing.title,)
            only = enclosing.tools.get("only", only)
            skip += enclosing.tools.get("skip", ())
        for number, paragraph in _paragraphs(section):
            yield Piece(paragraph, titles, number, only, skip)


def front_matter(text: str) -> tuple[dict[str, list[str]], str]:
    """Return each key's values, and the text with blank lines in their place. Agents accept far more than YAML does."""
    found = _FRONT_MATTER.match(text)
    if not found:
        return {}, text
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in found[1].split("\n"):
        field = _FIELD.match(line)
        if field:
            values = fields.setdefault(field[1].lower(), [])
            line = field[2] or ""
        value = line.strip().removeprefix("- ")
        if value and value not in _BLOCK_SCALAR_SIGNS and not value.startswith("#"):
            values.append(_unquoted(value))
    if not fields:
        return {}, text
    blank_lines = "\n" * found[0].count("\n")
    return fields, blank_lines + text[found.end() :]


def _unquoted(value: str) -> str:
    quote = value[0]
    is_quoted = quote in "\"'" and value.endswith(quote) and value.count(quote) == 2
    return value[1:-1] if is_quoted else value


def mentions(text: str) -> list[str]:
    """List the `@path` words outside code."""
    paths = []
    for line, is_code in with_code_flags(text):
        if not is_code:
            paths += [found[2] for found in _CODE_OR_MENTION.finditer(line) if found[2]]
    return paths


def harmless(text: str) -> str:
    """Escape a text so that no agent expands an `@` word in it, and no marker or open comment takes effect."""
    text = re.sub(r"<!--(?= *(?:syncmill|agent-sync):)", "&lt;!--", text)
    if "# syncmill:" in text:
        text = re.sub(r"(?m)^(\ufeff?[ \t]*)(?=# syncmill:(?:begin|end))", r"\1\\", text)
    has_open_comment = text.rfind("<!--") > text.rfind("-->")
    if has_open_comment:
        text = text.replace("<!--", "&lt;!--")
    if "@" not in text:
        return text
    lines = with_code_flags(text)
    # With stray backticks about, agents disagree on what is code. A backslash stops them all.
    is_unclear = any(_has_stray_backticks(line) for line, is_code in lines if not is_code)
    escape = _backslash_mentions if is_unclear else _backtick_mentions
    return "\n".join(line if is_code else escape(line) for line, is_code in lines)


def _has_stray_backticks(line: str) -> bool:
    return "\\`" in line or "``" in line or line.count("`") % 2 == 1


def _backslash_mentions(line: str) -> str:
    return re.sub(r"(?<![\w\\@])@(?=[^\s@])", r"\\@", line)


def _backtick_mentions(line: str) -> str:
    return _CODE_OR_MENTION.sub(lambda found: f"`{found[0]}`" if found[2] else found[0], line)
