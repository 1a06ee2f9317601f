"""Reading each kind of file as entries. A fact whose scope is unclear gets the narrower one."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.sync.instructions.identity import entry_key, is_mere_title, label_of, meaning, nested, one_line
from syncmill.sync.instructions.references import References
from syncmill.sync.instructions.withheld import secret_kinds
from syncmill.sync.markdown import Piece, front_matter, is_comment, is_open_ended, mentions, pieces
from syncmill.sync.records import USER, Entry, Import, Rule, Source
from syncmill.sync.takeover.blocks import blank_blocks
from syncmill.sync.targets import Format

UNKNOWN_PROJECT = "?"

ImportResolver = Callable[[str], str | None]
"""Gives the path that an `@` word imports, or None if it imports nothing."""

_Fields = Mapping[str, list[str]]

_INDEX_LINE = re.compile(r"(?:[-*] )?\[[^\]]*\]\((?!\w+:)[^)]*\.md\)")
_ADDED_MEMORIES = re.compile(r"(Gemini|Qwen) Added Memories")
_APPLIES_TO = re.compile(r"^applies_to:(?:.*\bcwd=([/~][^;\n]*))?", re.MULTILINE)
_CODEX_BOOKKEEPING = {"rollout_summary_files", "keywords", "What's in Memory"}
_CODEX_SCRATCH = ("raw_memories.md", "phase2_workspace_diff.md")
_GLOB_KEYS = ("globs", "paths", "applyto", "filematchpattern")


class Context(NamedTuple):
    """Where a text comes from, and what its entries inherit from there."""

    path: str
    origin: str
    format: Format
    project: str = USER
    heading: str = ""
    """The headings and lead-ins under which the text was imported, one a line."""
    rule: Rule | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    label: str = ""
    """The heading that its entries are rendered under. By default it names the path."""
    links_from: str = ""
    """The directory that links, and the label, should be relative to. By default they start with `~/`."""

    @property
    def above(self) -> tuple[str, ...]:
        """What the headings and lead-ins of its import say."""
        return meaning(tuple(filter(None, self.heading.split("\n"))))


class _Found(NamedTuple):
    """A piece, as the reader of its format understands it. The piece's headings are those that give it its meaning."""

    piece: Piece
    project: str
    is_memory: bool
    rule: Rule | None = None
    topic: str = ""
    """What a memory file says that it is about."""


def _leading_blank_lines(text: str) -> int:
    lines = text.split("\n")
    return next((index for index, line in enumerate(lines) if line), len(lines))


def read_source(text: str, context: Context, secret_lines: Mapping[int, str], resolve_import: ImportResolver) -> Source:
    """Read a text as entries and imports, holding back those with a secret. The caller fills in the digest."""
    fields, body = front_matter(blank_blocks(text))
    front_matter_lines = _leading_blank_lines(body) if fields else 0
    in_front_matter = [kind for number, kind in secret_lines.items() if number <= front_matter_lines]
    all_found = [found for found in _READERS[context.format](fields, body, context) if not is_comment(found.piece.text)]
    kinds = secret_kinds([found.piece for found in all_found], secret_lines)
    is_memory = context.format != "rules"
    resolve = None if is_memory else resolve_import
    references = References(context.path, context.links_from, body, secret_lines, resolve, is_memory=is_memory)
    label = context.label or label_of(context.path, context.links_from)
    leads = {lead for found in all_found for lead in found.piece.leads}

    entries = []
    imports = []
    held_back = []
    for found, kind in zip(all_found, kinds, strict=True):
        piece = found.piece
        if in_front_matter or kind:
            held_back.append(f"line {piece.line} ({kind or in_front_matter[0]})")
            continue
        entry = _entry(found, context, label, references)
        if not found.is_memory:
            for word, path in _imported_paths(piece.text, resolve_import).items():
                above = _above_import(entry, piece.text, word, references)
                imports.append(Import(path, above, entry.rule, entry.only, entry.skip))
        has_lost_imports = entry.text.count("\n") < piece.text.count("\n")
        if (piece.text in leads or has_lost_imports) and _is_only_a_lead(entry.text):
            entry = replace(entry, is_lead=True)
        if entry.text:
            entries.append(entry)
    return Source("", context.origin, tuple(entries), tuple(imports), tuple(held_back), tuple(references.stranded))


def _is_only_a_lead(text: str) -> bool:
    """True for a bold heading or a line with a colon, unless it also holds a whole sentence."""
    return is_open_ended(text) and not re.search(r"[.!?] |\n", text)


def _entry(found: _Found, context: Context, label: str, references: References) -> Entry:
    piece = found.piece
    titles = [references.rewritten(title) or title for title in piece.headings]
    if found.is_memory:
        label = f"Memories from {context.origin}"
        titles = [found.topic, *titles] if found.topic else titles
        heading = ": ".join([label, *titles])
    else:
        heading = " / ".join(titles) or context.label or f"From {context.origin}"
    text = references.rewritten(piece.text)
    return Entry(
        key=entry_key(piece.text, (*piece.headings, *piece.leads), found.rule, heading),
        text=text,
        heading=heading,
        origin=context.origin,
        project=found.project,
        is_memory=found.is_memory,
        rule=found.rule,
        only=piece.only or context.only,
        skip=(*context.skip, *piece.skip),
        headings=nested([label, *titles]),
        leads=tuple(filter(None, map(references.rewritten, piece.leads))),
        original="" if text == piece.text else piece.text,
    )


def _above_import(entry: Entry, text: str, word: str, references: References) -> str:
    """Say what an import stands under: its headings, its lead-ins, and the words that bring it in."""
    lines = text.split("\n")
    position = next(index for index, line in enumerate(lines) if f"@{word}" in line)
    introductions = [line for line in lines[:position] if is_open_ended(line)]
    is_sub_item = position > 0 and lines[position][0].isspace()
    if is_sub_item and lines[0] not in introductions:
        introductions.insert(0, lines[0])
    own_words = references.rewritten("\n".join([*introductions, lines[position]]))
    above = "\n".join(filter(None, map(one_line, [*entry.headings[1:], *entry.leads, own_words])))
    # The label has the path. Without it here, the copies that two agents import are the same.
    return re.sub(r"(?<!\S)@~?/\S*/", "", above)


def _imported_paths(text: str, resolve_import: ImportResolver) -> dict[str, str]:
    paths = {}
    for word in mentions(text):
        path = resolve_import(word)
        if path:
            paths[word] = path
    return paths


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
    inherited = tuple(filter(None, context.heading.split("\n")))
    for piece in pieces(body, bare_headings=True):
        added = [position for position, title in enumerate(piece.headings) if _ADDED_MEMORIES.fullmatch(title)]
        if added:
            memory = piece._replace(headings=piece.headings[added[0] + 1 :])
            yield _Found(memory, context.project, is_memory=True, rule=rule)
            continue
        stated = piece if piece.text else heading_as_item(piece)
        if stated:
            stated = stated._replace(headings=inherited + stated.headings)
            yield _Found(stated, context.project, is_memory=False, rule=rule)


def heading_as_item(piece: Piece) -> Piece | None:
    """Make a list item of a heading that has nothing under it, and so may itself be the rule. A mere name is none."""
    *above, title = piece.headings
    is_one_word = title.isascii() and " " not in title
    if is_one_word or is_mere_title(title):
        return None
    return piece._replace(text=f"- {title}", headings=tuple(above))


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
            yield _Found(piece, project, is_memory=True, topic=description)
    if description and not body.strip():
        yield _Found(Piece(description, (), 1), project, is_memory=True)


def _read_codex_summary(_: _Fields, body: str, context: Context) -> Iterator[_Found]:
    for piece in pieces(body):
        is_version = re.fullmatch(r"v\d+", piece.text)
        if not is_version and _CODEX_BOOKKEEPING.isdisjoint(piece.headings):
            yield _Found(piece, USER, is_memory=True)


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
            leads = tuple(lead for lead in piece.leads if not re.match("scope:|applies_to:", lead))
            fact = piece._replace(text=text, headings=(), leads=leads)
            yield _Found(fact, directory, is_memory=True, topic=group)


def _read_goose(_: _Fields, body: str, context: Context) -> Iterator[_Found]:
    # A line that starts with `#` holds one entry's tags, and is no heading.
    for piece in pieces(re.sub(r"(?m)^#.*", "", body)):
        yield _Found(piece, USER, is_memory=True)


_READERS = {
    "rules": _read_rules,
    "facts": _read_facts,
    "codex-summary": _read_codex_summary,
    "codex-handbook": _read_codex_handbook,
    "goose": _read_goose,
}
