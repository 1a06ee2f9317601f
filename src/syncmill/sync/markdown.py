"""As much Markdown as sync needs: fences, headings, entries and front matter."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})")
HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")
_RULER = re.compile(r"(?:-{3,}|\*{3,}|={3,})[ \t]*$")
_TOOLS = re.compile(r"<!-- *syncmill:(only|skip) ++([\w ,.-]*?)-->")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"[ \t]*([\w-]+):(?:[ \t]+(.*))?$")
_CODE_OR_MENTION = re.compile(r"(`+)[^`\n]{0,2000}\1|(?<![\w`\\@.+/-])@([\w~./\"-][^\s`]*(?<![.,;:!?)*]))")


class Piece(NamedTuple):
    text: str
    headings: tuple[str, ...]
    line: int
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()

    def overlaps(self, lines: Collection[int]) -> list[int]:
        return [number for number in range(self.line, self.line + self.text.count("\n") + 1) if number in lines]


def normalised(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_item(text: str) -> bool:
    return _ITEM.match(text) is not None


def fence_after(line: str, fence: str) -> str:
    """The fence that is open after a line, given the one before it."""
    if fence:
        stripped = line.strip()
        return "" if stripped.startswith(fence) and not stripped.strip(fence[0]) else fence
    return opened[1] if (opened := _FENCE.match(line)) else ""


def fenced(lines: Sequence[str]) -> tuple[list[bool], str]:
    """Which lines are part of a code block, and the fence that is still open at the end."""
    inside, fence = [], ""
    for line in lines:
        before, fence = fence, fence_after(line, fence)
        inside.append(bool(before or fence))
    return inside, fence


class _Section(NamedTuple):
    level: int
    title: str
    lines: list[tuple[int, str, bool]]
    tools: dict[str, tuple[str, ...]]


def _sections(text: str) -> Iterator[_Section]:
    lines = text.rstrip("\n").split("\n")
    inside, open_fence = fenced(lines)
    section = _Section(0, "", [], {})
    # An open fence would swallow whatever comes after it in a block.
    for number, (line, is_code) in enumerate([*zip(lines, inside, strict=True), (open_fence, bool(open_fence))], 1):
        if not is_code:
            if heading := HEADING.match(line):
                yield section
                title = re.sub(r" #+$", "", _TOOLS.sub("", heading[2]).strip())
                section = _Section(len(heading[1]), title, [], {})
            for kind, names in _TOOLS.findall(line):
                section.tools[kind] = tuple(names.replace(",", " ").split()) or ("nobody",)
            line = "" if heading or _RULER.match(line) else _TOOLS.sub("", line)
        section.lines.append((number, line.rstrip() if not is_code and not line.strip() else line, is_code))
    yield section


def pieces(text: str) -> Iterator[Piece]:
    """Paragraphs and list items, each with what is indented under it. A code block stays with the text before it."""
    stack: list[_Section] = []
    for section in _sections(text):
        stack = [*(outer for outer in stack if outer.level < section.level), section]
        # A document's title says nothing about a section below it.
        titles = tuple(each.title for each in stack if each.title and (each.level > 1 or each is section))
        only = next((each.tools["only"] for each in reversed(stack) if "only" in each.tools), ())
        skip = tuple(name for each in stack for name in each.tools.get("skip", ()))
        groups: list[tuple[int, list[str]]] = []
        for number, line, is_code in section.lines:
            after_blank = bool(groups) and not groups[-1][1][-1]
            starts = line and not line[0].isspace() and not is_code and (after_blank or is_item(line))
            if starts or (line and not groups):
                groups.append((number, [line]))
            elif groups:
                groups[-1][1].append(line)
        for number, lines in groups:
            body = "\n".join(lines).rstrip()
            yield Piece(textwrap.dedent(body).lstrip() if body[:1].isspace() else body, titles, number, only, skip)


def front_matter(text: str) -> tuple[dict[str, list[str]], str]:
    """Each key's values, and the text with blank lines in their place. Agents accept far more than YAML does."""
    found = _FRONT_MATTER.match(text)
    fields: dict[str, list[str]] = {}
    values: list[str] = []
    for line in found[1].split("\n") if found else ():
        if field := _FIELD.match(line):
            values = fields.setdefault(field[1].lower(), [])
            line = field[2] or ""
        if (value := line.strip().removeprefix("- ")) and value not in (">", "|", ">-", "|-") and value[0] != "#":
            values.append(
                value[1:-1]
                if len(value) > 1 and value[0] == value[-1] in "\"'" and value.count(value[0]) == 2
                else value
            )
    return (fields, "\n" * found[0].count("\n") + text[found.end() :]) if found and fields else ({}, text)


def mentions(text: str) -> list[str]:
    """The `@path` words outside code."""
    lines = text.split("\n")
    outside = (line for line, is_code in zip(lines, fenced(lines)[0], strict=True) if not is_code)
    return [found[2] for line in outside for found in _CODE_OR_MENTION.finditer(line) if found[2]]


def harmless(text: str) -> str:
    """No agent expands an `@` word in backticks, and no marker or open comment takes effect."""
    text = re.sub(r"<!--(?= *(?:syncmill|agent-sync):)", "&lt;!--", text)
    text = re.sub(r"(?m)^(\ufeff?[ \t]*)(?=# syncmill:(?:begin|end))", r"\1\\", text) if "# syncmill:" in text else text
    if text.rfind("<!--") > text.rfind("-->"):
        text = text.replace("<!--", "&lt;!--")
    if "@" not in text:
        return text
    lines = list(zip(text.split("\n"), fenced(text.split("\n"))[0], strict=True))
    # With stray backticks about, agents disagree on what is code. A backslash stops them all.
    is_unclear = any(not is_code and ("\\`" in line or "``" in line or line.count("`") % 2) for line, is_code in lines)

    def defused(line: str) -> str:
        if is_unclear:
            return re.sub(r"(?<![\w\\@])@(?=[^\s@])", r"\\@", line)
        return _CODE_OR_MENTION.sub(lambda found: f"`{found[0]}`" if found[2] else found[0], line)

    return "\n".join(line if is_code else defused(line) for line, is_code in lines)
