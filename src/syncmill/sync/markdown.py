"""As much Markdown as sync needs: fences, headings, lead-ins, entries and front matter."""

import re
import textwrap
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")
_RULER = re.compile(r"(?:-{3,}|\*{3,}|={3,})[ \t]*$")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})[ \t]*$")
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).)+(?<![.!])\1:?[ \t]*(?:\n|\Z)")
_COMMENT = re.compile(r"<!--(?:(?!-->).)*-->", re.DOTALL)
_LEADS_MAX = 3
_POINTS_FORWARD = re.compile(
    r"""\b(?:
        the\s+following | (?:as|what|that|which)\s+follows? | listed\s+here | the\s+next\s+(?:sections?|headings?)
        | below\b(?!\s+(?:[\d`]|the\b|an?\b))
        | (?:of|do|avoid)\s+these | these(?:\s+things)?(?=[.!*_]|\Z) | these\s+are
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_TOOLS = re.compile(r"<!-- *syncmill:(only|skip) ++([\w ,.-]*?)-->")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"[ \t]*([\w-]+):(?:[ \t]+(.*))?$")
_BLOCK_SCALAR_SIGNS = (">", "|", ">-", "|-")
# A code span, or else an `@` word, whose path is the second group.
_CODE_OR_MENTION = re.compile(r"(`+)[^`\n]{0,2000}\1|(?<![\w`\\@.+/-])@([\w~./\"-][^\s`]*(?<![.,;:!?)*]))")


class Piece(NamedTuple):
    """A paragraph or a list item, with the headings and lead-ins above it and the tools that its section is for."""

    text: str
    headings: tuple[str, ...]
    line: int
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    leads: tuple[str, ...] = ()
    """The texts of the pieces that introduce it, outermost first."""
    heading_lines: tuple[int, ...] = ()
    opened_at: int = 0
    """The line of the last heading or ruler before it. No lead-in reaches across that."""

    def overlaps(self, lines: Collection[int]) -> list[int]:
        """List those of these line numbers that the piece is on."""
        last = self.line + self.text.count("\n")
        return [number for number in range(self.line, last + 1) if number in lines]


def normalised(text: str) -> str:
    """Drop a BOM, and make every line end a newline."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_item(text: str) -> bool:
    return _ITEM.match(text) is not None


def is_numbered(text: str) -> bool:
    return text[:1].isdigit() and is_item(text)


def is_comment(text: str) -> bool:
    return _COMMENT.fullmatch(text) is not None


def is_bold_heading(text: str) -> bool:
    """True if a paragraph starts with a line in bold that is no sentence."""
    return _BOLD_LINE.match(text) is not None


def needs_lead(text: str) -> bool:
    """True for a list item, a table or a quotation, which the paragraph before it introduces."""
    return is_item(text) or text.startswith(("|", ">")) or bool(re.match(r".*\n[ :|-]*-[ :]*\|", text))


def announces(text: str) -> bool:
    """True if a paragraph ends in a colon."""
    return text.rstrip("*_ ").endswith((":", "\uff1a"))


def points_forward(text: str) -> bool:
    """True if a paragraph speaks of what comes after it, as "Never do any of the following." does."""
    is_prose = not (needs_lead(text) or "```" in text or "~~~" in text)
    # One with a colon has already said what it pointed to.
    return is_prose and not re.search(r":\s+\S", text) and _POINTS_FORWARD.search(text) is not None


def is_open_ended(text: str) -> bool:
    """True if a lead-in is no statement by itself, and needs what follows."""
    return announces(text) or is_bold_heading(text)


class Leads:
    """Follows which lead-ins are in force, along the pieces that stand under one heading.

    A bold line leads all up to the next one. A paragraph leads the lists, tables and quotations right after it, and if
    it ends in a colon or points forward, also the next paragraph or the bold lines. Reading and rendering both go by
    this, so they agree.
    """

    def __init__(self) -> None:
        self._above_bold: tuple[str, ...] = ()
        self._bold: tuple[str, ...] = ()
        self._paragraphs: tuple[str, ...] = ()
        self._expects_more = False

    def of(self, text: str) -> tuple[str, ...]:
        """Return the lead-ins that a text would have if it came next."""
        if is_bold_heading(text):
            return self._paragraphs if self._expects_more else self._above_bold
        if self._expects_more or needs_lead(text):
            return self._bold + self._paragraphs
        return self._bold

    def advance(self, text: str) -> tuple[str, ...]:
        """Go past a text, and return its lead-ins."""
        leads = self.of(text)
        if is_bold_heading(text):
            self._above_bold = leads
            self._bold = (*leads, text)
            self._paragraphs = ()
            self._expects_more = False
        elif needs_lead(text):
            self._expects_more = False
        else:
            earlier = self._paragraphs if self._expects_more else ()
            self._paragraphs = (*earlier, text)[-_LEADS_MAX:]
            self._expects_more = announces(text) or points_forward(text)
        return leads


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
    start: int
    headings: list[tuple[int, str]]
    """The line and the text of each heading that it puts over what is in it and below it."""
    lines: list[_Line]
    tools: dict[str, tuple[str, ...]]
    """The names in its `only` and `skip` comments."""
    rulers: list[int]


def _without_underlines(lines: list[str], code_flags: Sequence[bool]) -> None:
    """Turn each heading that is an underlined line into one with `#` marks."""
    for index in range(1, len(lines)):
        underline = None if code_flags[index] or code_flags[index - 1] else _UNDERLINE.match(lines[index])
        if not underline:
            continue
        title = lines[index - 1]
        stands_alone = index == 1 or not lines[index - 2].strip() or bool(HEADING.match(lines[index - 2]))
        is_text = title[:1].strip() and not (needs_lead(title) or title.startswith(("#", "<")) or _RULER.match(title))
        if stands_alone and is_text:
            lines[index - 1] = f"# {title}" if underline[1] else f"## {title}"
            lines[index] = ""


def _sections(text: str) -> Iterator[_Section]:
    """Cut a text at its headings. Headings, rulers and our comments leave blank lines."""
    lines = text.rstrip("\n").split("\n")
    code_flags, open_fence = fenced(lines)
    _without_underlines(lines, code_flags)
    # An open fence would swallow whatever comes after it in a block, so it is closed.
    lines.append(open_fence)
    code_flags.append(bool(open_fence))

    section = _Section(0, 0, [], [], {}, [])
    for number, (line, is_code) in enumerate(zip(lines, code_flags, strict=True), 1):
        if line and not is_code:
            heading = HEADING.match(line)
            if heading:
                yield section
                title = re.sub(r" #+$", "", _TOOLS.sub("", heading[2]).strip())
                section = _Section(len(heading[1]), number, [(number, title)] if title else [], [], {}, [])
            for kind, names in _TOOLS.findall(line):
                section.tools[kind] = tuple(names.replace(",", " ").split()) or ("nobody",)
            is_ruler = _RULER.match(line)
            if is_ruler:
                section.rulers.append(number)
            line = "" if heading or is_ruler else _TOOLS.sub("", line)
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


def pieces(text: str, *, bare_headings: bool = False) -> Iterator[Piece]:
    """Yield the paragraphs and list items, each with what is indented under it.

    A code block stays with the text before it. With `bare_headings`, a heading with nothing under it yields a piece
    that has no text, and a line that announces the sections below it counts as a heading over them.
    """
    return with_leads(_pieces(text, bare_headings))


def _pieces(text: str, bare_headings: bool) -> Iterator[Piece]:
    sections = list(_sections(text))
    next_levels = [section.level for section in sections[1:]] + [0]
    stack: list[_Section] = []
    for section, next_level in zip(sections, next_levels, strict=True):
        stack = [outer for outer in stack if outer.level < section.level]
        stack.append(section)
        only: tuple[str, ...] = ()
        skip: tuple[str, ...] = ()
        for enclosing in stack:
            only = enclosing.tools.get("only", only)
            skip += enclosing.tools.get("skip", ())
        above = [heading for enclosing in stack for heading in enclosing.headings]
        titles = tuple(title for _, title in above)
        heading_lines = tuple(number for number, _ in above)
        paragraphs = list(_paragraphs(section))
        has_subsections = next_level > section.level
        if bare_headings and section.headings and not paragraphs and not has_subsections:
            paragraphs = [(section.start, "")]
        elif bare_headings and paragraphs and has_subsections and _announces_sections(paragraphs[-1][1]):
            number, sentence = paragraphs.pop()
            section.headings.append((number, " ".join(sentence.split())))
        openers = [section.start, *section.rulers]
        for number, paragraph in paragraphs:
            opened_at = openers[bisect(openers, number) - 1]
            yield Piece(paragraph, titles, number, only, skip, (), heading_lines, opened_at)


def _announces_sections(text: str) -> bool:
    # In a heading, an import would not be followed.
    if points_forward(text) and "@" not in text and not is_comment(text):
        return True
    return announces(text) and "\n" not in text and not is_item(text)


def with_leads(found: Iterable[Piece]) -> Iterator[Piece]:
    """Give each piece the lead-ins that the pieces before it make. A comment neither leads nor ends a list."""
    leads = Leads()
    opened_at = 0
    for piece in found:
        if piece.opened_at != opened_at:
            leads = Leads()
            opened_at = piece.opened_at
        above = leads.of(piece.text) if is_comment(piece.text) else leads.advance(piece.text)
        yield piece if above == piece.leads else piece._replace(leads=above)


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
