"""Reading each kind of file as entries. A fact whose scope is unclear gets the narrower one."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from syncmill.sync.markdown import Piece, front_matter, mentions, pieces
from syncmill.sync.records import USER, Entry, Import, Rule, Source, digest, plain
from syncmill.sync.takeover.blocks import blank_blocks
from syncmill.sync.targets import Format

UNKNOWN_PROJECT = "?"

ImportResolver = Callable[[str], str | None]

_INDEX_LINE = re.compile(r"(?:[-*] )?\[[^\]]*\]\((?!\w+:)[^)]*\.md\)")
_ADDED_MEMORIES = re.compile(r"(Gemini|Qwen) Added Memories")
_ONLY_A_COMMENT = re.compile(r"<!--.*-->", re.DOTALL)
_APPLIES_TO = re.compile(r"^applies_to:(?:.*\bcwd=([/~][^;\n]*))?", re.MULTILINE)
_CODEX_BOOKKEEPING = {"rollout_summary_files", "keywords", "What's in Memory"}
_SHORT_WORDS = 3


class Context(NamedTuple):
    path: str
    origin: str
    format: Format
    project: str = USER
    heading: str = ""
    """For text under none of its own."""
    rule: Rule | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()


class _Found(NamedTuple):
    piece: Piece
    heading: str
    project: str
    is_memory: bool
    rule: Rule | None = None


def entry_key(text: str, heading: str, rule: Rule | None, repeat: int = 0) -> str:
    """A word or two means something only under its heading, and a file may repeat a line on purpose."""
    words = plain(text)
    context = f"{heading}{repeat}" if repeat or (len(words.split()) < _SHORT_WORDS and len(words) < 12) else ""
    return digest(words, context, rule.name if rule else "")


def read_source(
    text: str, context: Context, secret_lines: Mapping[int, str], resolve_import: Callable[[str], str | None]
) -> Source:
    fields, body = front_matter(blank_blocks(text))
    # A secret in a heading or in the front matter would travel with every entry under it.
    lines, body_lines = text.split("\n"), body.split("\n")
    flagged = [(number, lines[number - 1], kind) for number, kind in secret_lines.items() if number <= len(lines)]
    first_line = next((number for number, line in enumerate(body_lines, 1) if line), len(lines) + 1)
    in_front = [kind for number, _, kind in flagged if fields and number < first_line]
    in_headings = {line: kind for _, line, kind in flagged if line.lstrip().startswith("#")}
    entries, imports, held_back = [], [], []
    seen: Counter[str] = Counter()
    for piece, heading, project, is_memory, rule in _READERS[context.format](fields, body, context):
        kinds = [*in_front, *(secret_lines[number] for number in piece.overlaps(secret_lines))]
        kinds += [kind for line, kind in in_headings.items() for title in piece.headings if title and title in line]
        if kinds:
            held_back.append(f"line {piece.line} ({kinds[0]})")
            continue
        found = {} if is_memory else {word: path for word in mentions(piece.text) if (path := resolve_import(word))}
        only, skip = piece.only or context.only, (*context.skip, *piece.skip)
        imports += [Import(path, heading, rule, only, skip) for path in found.values()]
        if set(plain(piece.text).split()) <= {f"@{word}" for word in found} or _ONLY_A_COMMENT.fullmatch(piece.text):
            continue
        key = entry_key(piece.text, heading, rule)
        key, seen[key] = entry_key(piece.text, heading, rule, seen[key]), seen[key] + 1
        entries.append(Entry(key, piece.text, heading, context.origin, project, is_memory, rule, only, skip))
    return Source("", context.origin, tuple(entries), tuple(imports), tuple(held_back))


def _memory_heading(origin: str, *titles: str) -> str:
    return ": ".join([f"Memories from {origin}", *filter(None, titles)])


def _condition(fields: Mapping[str, list[str]], context: Context) -> Rule | None:
    def one(key: str) -> str:
        return " ".join(fields.get(key, ()))

    written = (value for key in ("globs", "paths", "applyto", "filematchpattern") for value in fields.get(key, ()))
    # A comma separates two globs, unless it is inside braces.
    globs = [
        glob.strip(" \"'")
        for value in written
        for glob in re.findall(r"(?:\{[^}]*\}|[^,])+", value.removeprefix("[").removesuffix("]"))
    ]
    globs = [glob for glob in globs if glob and glob != "null"]
    always = one("alwaysapply").lower() == "true" or one("inclusion") == "always" or globs in (["**"], ["**/*"])
    on_request = (
        one("alwaysapply").lower() == "false" or one("inclusion") or context.path.endswith((".mdc", ".instructions.md"))
    )
    if always or not (globs or on_request or one("regex")):
        return context.rule
    inside = re.split(r"(?i)/(?:rules|steering|instructions)/", context.path)[-1].partition(".")[0]
    name = f"{context.origin}-{inside.strip('/')[-120:]}"
    description = one("description") if one("inclusion") != "manual" else ""
    # No other tool can also test a file's content, and without that the rule would be wider.
    return Rule(name) if one("regex") else Rule(name, description, tuple(globs))


def _rules(fields: Mapping[str, list[str]], body: str, context: Context) -> Iterator[_Found]:
    rule = _condition(fields, context)
    for piece in pieces(body):
        if any(map(_ADDED_MEMORIES.fullmatch, piece.headings)):
            yield _Found(piece, _memory_heading(context.origin), context.project, True, rule)
        else:
            heading = " / ".join(piece.headings) or context.heading or f"From {context.origin}"
            yield _Found(piece, heading, context.project, False, rule)


def _facts(fields: Mapping[str, list[str]], body: str, context: Context) -> Iterator[_Found]:
    if os.path.basename(context.path) in ("raw_memories.md", "phase2_workspace_diff.md"):  # Codex's scratch
        return
    project = USER if fields.get("type") == ["user"] else context.project
    if applies := _APPLIES_TO.search(
        "\n".join([*(f"applies_to: {each}" for each in fields.get("applies_to", ())), body])
    ):
        project = (applies[1] or UNKNOWN_PROJECT).strip()
    elif fields.get("type") == ["project"]:
        project = project or UNKNOWN_PROJECT
    description = " ".join(fields.get("description", ()))
    is_index = os.path.basename(context.path) == "MEMORY.md"
    for piece in pieces(body):
        if not (is_index and _INDEX_LINE.match(piece.text)):
            yield _Found(piece, _memory_heading(context.origin, description, *piece.headings), project, True)
    if description and not body.strip():
        yield _Found(Piece(description, (), 1), _memory_heading(context.origin), project, True)


def _codex_summary(_: Mapping[str, list[str]], body: str, context: Context) -> Iterator[_Found]:
    for piece in pieces(body):
        if not re.fullmatch(r"v\d+", piece.text) and _CODEX_BOOKKEEPING.isdisjoint(piece.headings):
            yield _Found(piece, _memory_heading(context.origin, *piece.headings), USER, True)


def _codex_handbook(_: Mapping[str, list[str]], body: str, context: Context) -> Iterator[_Found]:
    """Its entries name their directory, which the caller turns into a project."""
    directory, group = UNKNOWN_PROJECT, ""
    groups = [(number, line[2:]) for number, line in enumerate(body.split("\n"), 1) if line.startswith("# ")][::-1]
    for piece in pieces(body):
        while groups and groups[-1][0] <= piece.line:
            directory, group = UNKNOWN_PROJECT, groups.pop()[1].removeprefix("Task Group: ")
        if applies := _APPLIES_TO.search(piece.text):
            directory = (applies[1] or UNKNOWN_PROJECT).strip()
        elif _CODEX_BOOKKEEPING.isdisjoint(piece.headings) and not piece.text.startswith("scope:"):
            text = re.sub(r"(?: ?\[Task \d+\])+", "", piece.text)
            yield _Found(
                piece._replace(text=text, headings=(group,)), _memory_heading(context.origin, group), directory, True
            )


def _goose(_: Mapping[str, list[str]], body: str, context: Context) -> Iterator[_Found]:
    # A line that starts with `#` holds one entry's tags, and is no heading.
    for piece in pieces(re.sub(r"(?m)^#.*", "", body)):
        yield _Found(piece, _memory_heading(context.origin), USER, True)


_READERS = {
    "rules": _rules,
    "facts": _facts,
    "codex-summary": _codex_summary,
    "codex-handbook": _codex_handbook,
    "goose": _goose,
}
