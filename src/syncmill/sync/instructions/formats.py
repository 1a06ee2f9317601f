"""Reading each kind of file as entries. A fact whose scope is unclear gets the narrower one."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from syncmill.sync.markdown import Piece, front_matter, mentions, pieces
from syncmill.sync.records import USER, Entry, Import, Rule, Source, digest, plain
from syncmill.sync.takeover.blocks import blank_blocks
from syncmill.sync.targets import Format

UNKNOWN_PROJECT = "?"

ImportResolver = Callable[[str], str | None]
"""Gives the path that an `@` word imports, or None if it imports nothing."""

_Fields = Mapping[str, list[str]]

_INDEX_LINE = re.compile(r"(?:[-*] )?\[[^\]]*\]\((?!\w+:)[^)]*\.md\)")
_ADDED_MEMORIES = re.compile(r"(Gemini|Qwen) Added Memories")
_ONLY_A_COMMENT = re.compile(r"<!--.*-->", re.DOTALL)
_APPLIES_TO = re.compile(r"^applies_to:(?:.*\bcwd=([/~][^;\n]*))?", re.MULTILINE)
_CODEX_BOOKKEEPING = {"rollout_summary_files", "keywords", "What's in Memory"}
_CODEX_SCRATCH = ("raw_memories.md", "phase2_workspace_diff.md")
_GLOB_KEYS = ("globs", "paths", "applyto", "filematchpattern")
_SHORT_WORDS = 3
_SHORT_CHARACTERS = 12


class Context(NamedTuple):
    """Where a text comes from, and what its entries inherit from there."""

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
    """A piece, as the reader of its format understands it."""

    piece: Piece
    heading: str
    project: str
    is_memory: bool
    rule: Rule | None = None


def entry_key(text: str, heading: str, rule: Rule | None, *, is_repeat: bool = False) -> str:
    """Make the key that is the same for the same words, wherever they stand.

    But a word or two means something only under its heading, and a file may repeat a line on purpose. All the
    repeats under one heading share a key.
    """
    words = plain(text)
    is_short = len(words.split()) < _SHORT_WORDS and len(words) < _SHORT_CHARACTERS
    position = f"{heading}{int(is_repeat)}" if is_repeat or is_short else ""
    return digest(words, position, rule.name if rule else "")


class _Secrets:
    """Tells which pieces of a text would give a secret away.

    One in a heading or in the front matter would travel with every entry under it.
    """

    def __init__(self, text: str, secret_lines: Mapping[int, str], front_matter_lines: int) -> None:
        self._secret_lines = secret_lines
        self._in_front_matter: list[str] = []
        self._in_headings: dict[str, str] = {}
        lines = text.split("\n")
        for number, kind in secret_lines.items():
            if number > len(lines):
                continue
            if number <= front_matter_lines:
                self._in_front_matter.append(kind)
            if lines[number - 1].lstrip().startswith("#"):
                self._in_headings[lines[number - 1]] = kind

    def kinds_in(self, piece: Piece) -> list[str]:
        kinds = list(self._in_front_matter)
        kinds += [self._secret_lines[number] for number in piece.overlaps(self._secret_lines)]
        for line, kind in self._in_headings.items():
            if any(title and title in line for title in piece.headings):
                kinds.append(kind)
        return kinds


def _leading_blank_lines(text: str) -> int:
    lines = text.split("\n")
    return next((index for index, line in enumerate(lines) if line), len(lines))


def read_source(text: str, context: Context, secret_lines: Mapping[int, str], resolve_import: ImportResolver) -> Source:
    """Read a text as entries and imports, holding back those with a secret. The caller fills in the digest."""
    fields, body = front_matter(blank_blocks(text))
    secrets = _Secrets(text, secret_lines, _leading_blank_lines(body) if fields else 0)
    entries = []
    imports = []
    held_back = []
    seen = set()
    for piece, heading, project, is_memory, rule in _READERS[context.format](fields, body, context):
        kinds = secrets.kinds_in(piece)
        if kinds:
            held_back.append(f"line {piece.line} ({kinds[0]})")
            continue
        only = piece.only or context.only
        skip = (*context.skip, *piece.skip)
        imported = {} if is_memory else _imported_paths(piece.text, resolve_import)
        imports += [Import(path, heading, rule, only, skip) for path in imported.values()]
        is_only_imports = set(plain(piece.text).split()) <= {f"@{word}" for word in imported}
        if is_only_imports or _ONLY_A_COMMENT.fullmatch(piece.text):
            continue
        key = entry_key(piece.text, heading, rule)
        if key in seen:
            key = entry_key(piece.text, heading, rule, is_repeat=True)
        else:
            seen.add(key)
        entries.append(Entry(key, piece.text, heading, context.origin, project, is_memory, rule, only, skip))
    return Source("", context.origin, tuple(entries), tuple(imports), tuple(held_back))


def _imported_paths(text: str, resolve_import: ImportResolver) -> dict[str, str]:
    paths = {}
    for word in mentions(text):
        path = resolve_import(word)
        if path:
            paths[word] = path
    return paths


def _memory_heading(origin: str, *titles: str) -> str:
    return ": ".join([f"Memories from {origin}", *filter(None, titles)])


def _globs(fields: _Fields) -> list[str]:
    """List the globs in a rule's front matter, under any tool's key for them."""
    globs = []
    for key in _GLOB_KEYS:
        for value in fields.get(key, ()):
            listed = value.removeprefix("[").removesuffix("]")
            # A comma separates two globs, unless it is inside braces.
            globs += [glob.strip(" \"'") for glob in re.findall(r"(?:\{[^}]*\}|[^,])+", listed)]
    return [glob for glob in globs if glob and glob != "null"]


def _condition(fields: _Fields, context: Context) -> Rule | None:
    """Read the condition under which a file is loaded. A file with none inherits that of its context."""

    def value_of(key: str) -> str:
        return " ".join(fields.get(key, ()))

    globs = _globs(fields)
    always_apply = value_of("alwaysapply").lower()
    inclusion = value_of("inclusion")
    tests_content = bool(value_of("regex"))
    is_always = always_apply == "true" or inclusion == "always" or globs in (["**"], ["**/*"])
    is_on_request = always_apply == "false" or bool(inclusion) or context.path.endswith((".mdc", ".instructions.md"))
    if is_always or not (globs or is_on_request or tests_content):
        return context.rule

    below_folder = re.split(r"(?i)/(?:rules|steering|instructions)/", context.path)[-1]
    stem = below_folder.partition(".")[0].strip("/")
    name = f"{context.origin}-{stem[-120:]}"
    # No other tool can also test a file's content, and without that the rule would be wider.
    if tests_content:
        return Rule(name)
    description = "" if inclusion == "manual" else value_of("description")
    return Rule(name, description, tuple(globs))


def _read_rules(fields: _Fields, body: str, context: Context) -> Iterator[_Found]:
    """Read instructions that a person wrote. Gemini and Qwen add their memories to the same file."""
    rule = _condition(fields, context)
    for piece in pieces(body):
        if any(map(_ADDED_MEMORIES.fullmatch, piece.headings)):
            yield _Found(piece, _memory_heading(context.origin), context.project, is_memory=True, rule=rule)
        else:
            heading = " / ".join(piece.headings) or context.heading or f"From {context.origin}"
            yield _Found(piece, heading, context.project, is_memory=False, rule=rule)


def _directory_in(applies_to: re.Match[str]) -> str:
    return (applies_to[1] or UNKNOWN_PROJECT).strip()


def _project_of_facts(fields: _Fields, body: str, context: Context) -> str:
    scopes = [f"applies_to: {value}" for value in fields.get("applies_to", ())]
    applies_to = _APPLIES_TO.search("\n".join([*scopes, body]))
    if applies_to:
        return _directory_in(applies_to)
    if fields.get("type") == ["user"]:
        return USER
    if fields.get("type") == ["project"]:
        return context.project or UNKNOWN_PROJECT
    return context.project


def _read_facts(fields: _Fields, body: str, context: Context) -> Iterator[_Found]:
    """Read a memory file, less the lines of an index that only link to others."""
    name = os.path.basename(context.path)
    if name in _CODEX_SCRATCH:
        return
    project = _project_of_facts(fields, body, context)
    description = " ".join(fields.get("description", ()))
    for piece in pieces(body):
        is_index_line = name == "MEMORY.md" and _INDEX_LINE.match(piece.text)
        if not is_index_line:
            yield _Found(piece, _memory_heading(context.origin, description, *piece.headings), project, is_memory=True)
    if description and not body.strip():
        yield _Found(Piece(description, (), 1), _memory_heading(context.origin), project, is_memory=True)


def _read_codex_summary(_: _Fields, body: str, context: Context) -> Iterator[_Found]:
    for piece in pieces(body):
        is_version = re.fullmatch(r"v\d+", piece.text)
        if not is_version and _CODEX_BOOKKEEPING.isdisjoint(piece.headings):
            yield _Found(piece, _memory_heading(context.origin, *piece.headings), USER, is_memory=True)


def _read_codex_handbook(_: _Fields, body: str, context: Context) -> Iterator[_Found]:
    """Read Codex's groups of tasks. Each names its directory, which the caller turns into a project."""
    titles = [(number, line[2:]) for number, line in enumerate(body.split("\n"), 1) if line.startswith("# ")]
    titles.reverse()
    directory = UNKNOWN_PROJECT
    group = ""
    for piece in pieces(body):
        while titles and titles[-1][0] <= piece.line:
            _number, title = titles.pop()
            group = title.removeprefix("Task Group: ")
            directory = UNKNOWN_PROJECT
        applies_to = _APPLIES_TO.search(piece.text)
        if applies_to:
            directory = _directory_in(applies_to)
        elif _CODEX_BOOKKEEPING.isdisjoint(piece.headings) and not piece.text.startswith("scope:"):
            text = re.sub(r"(?: ?\[Task \d+\])+", "", piece.text)
            fact = piece._replace(text=text, headings=(group,))
            yield _Found(fact, _memory_heading(context.origin, group), directory, is_memory=True)


def _read_goose(_: _Fields, body: str, context: Context) -> Iterator[_Found]:
    # A line that starts with `#` holds one entry's tags, and is no heading.
    for piece in pieces(re.sub(r"(?m)^#.*", "", body)):
        yield _Found(piece, _memory_heading(context.origin), USER, is_memory=True)


_READERS = {
    "rules": _read_rules,
    "facts": _read_facts,
    "codex-summary": _read_codex_summary,
    "codex-handbook": _read_codex_handbook,
    "goose": _read_goose,
}
