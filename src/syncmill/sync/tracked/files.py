"""The files of one repository, read so that every clone of it reads the same."""

import os
import re
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from syncmill.sync import block
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.instructions.formats import Context, read_source
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.markdown import mentions, normalised, with_code_flags
from syncmill.sync.records import Entry
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.work_trees import Repository

_IMPORT_DEPTH = 5
_IMPORTABLE = (".md", ".markdown", ".mdc", ".txt", "")
_TEXT_MAX_CHARACTERS = 1 << 20
_CONFLICT_LINE = re.compile(r"(?:<{7}|\|{7}|>{7})(?: .*)?|={7}")
_ONLY_IMPORTS = re.compile(r"[ \t]*(?:[-*+] )?(?:@\S+[ \t]*)+")
_NOWHERE = "/"
_SHARED_FILE = re.compile(r"(?:(.*)/)?(?:rules|memories)/[0-9a-f]{16}-[0-9]+-[0-9a-f]{4}\.md")
SHARED_README_OPENING = "syncmill keeps here what your machines share."


class NotNow(Exception):
    """A tracked file cannot be read as other machines read it, so its part of a block must stay as it is."""


def has_conflict(text: str) -> bool:
    """True if git has left a conflict in this text. One in a code block may be an example, and does not count."""
    if "<<<<<<<" not in text:
        return False
    prose = [line for line, is_code in with_code_flags(normalised(text)) if not is_code]
    return any(line.startswith("<<<<<<<") and is_conflict_line(line) for line in prose) and "\n>>>>>>>" in text


def is_conflict_line(line: str) -> bool:
    return _CONFLICT_LINE.fullmatch(line) is not None


class Reading(NamedTuple):
    """A tracked file, with the tracked files that it imports."""

    entries: list[Entry]
    names: set[str]
    neighbours: set[tuple[str, str]]
    """Each line of the files, with the line after it."""


class TrackedFiles:
    """Reads what a repository tracks. A file is named by its path within the repository."""

    def __init__(self, repository: Repository, disk: Disk, gatherer: Gatherer, scanner: KnownScanner) -> None:
        self.repository = repository
        self._disk = disk
        self._gatherer = gatherer
        self._scanner = scanner
        self._is_filtered: dict[str, bool] = {}

    def path_of(self, name: str) -> str:
        return os.path.join(self.repository.root, name)

    def name_of(self, path: str) -> str:
        return os.path.relpath(path, self.repository.root)

    @cached_property
    def _tags(self) -> dict[str, str]:
        """Git's letter for the state of each tracked file."""
        self._disk.exists(f"{self.repository.git_dir}/index")
        records = os.fsdecode(self.repository.git("ls-files", "-z", "-v")).split("\0")[:-1]
        return {record[2:]: record[0] for record in records}

    def tracks(self, name: str) -> bool:
        return name in self._tags

    def tracks_below(self, folder: str) -> bool:
        return any(name.startswith(f"{folder}/") for name in self._tags)

    def holds(self, name: str) -> bool:
        """True if the repository has this very file, in plain text: no link, and nothing that a filter encrypts."""
        path = self.path_of(name)
        if not self.tracks(name) or os.path.realpath(path) != path:
            return False
        if name not in self._is_filtered:
            self._find_filters(os.path.dirname(name))
        return not self._is_filtered[name]

    def _find_filters(self, folder: str) -> None:
        """Ask git which of a folder's files have a filter. One call serves them all, as a shared folder has many."""
        names = [name for name in self._tags if os.path.dirname(name) == folder]
        asked = b"".join(os.fsencode(name) + b"\0" for name in names)
        fields = self.repository.git("check-attr", "-z", "--stdin", "filter", stdin=asked).split(b"\0")
        for name, value in zip(names, fields[2::3], strict=True):
            self._is_filtered[name] = value not in (b"unspecified", b"unset")

    def is_in_conflict(self, name: str, text: str) -> bool:
        """True if this text of a file has any of a conflict's markers."""
        lines = normalised(text).split("\n")
        has_marker = any(is_conflict_line(line) and not line.startswith("=") for line in lines)
        return has_marker and (self._tags.get(name) == "M" or has_conflict(text))

    def with_blocks(self) -> list[str]:
        """List the tracked files that seem to have a repository block."""
        self._disk.exists(f"{self.repository.git_dir}/index")
        found = self.repository.git.attempt("grep", "-z", "-l", "-I", "-G", "-e", f"^{block.INDEX_OPENING} for ")
        return sorted(set(os.fsdecode(found.stdout).split("\0")[:-1]))

    def shared_folders(self) -> list[str]:
        """List the tracked folders through which some machine shares, which are known by the files in them."""
        found = {match[1] for name in self._tags if (match := _SHARED_FILE.fullmatch(name))}
        readme = self.repository.git.attempt("grep", "-z", "-l", "-F", "-e", SHARED_README_OPENING, "--", "*README.md")
        found.update(map(os.path.dirname, os.fsdecode(readme.stdout).split("\0")[:-1]))
        return sorted(os.path.normpath(self.path_of(name or "")) for name in found)

    def merged_versions(self, name: str) -> list[block.Parts] | None:
        """Return the base, ours and theirs of a file that is in conflict, or None if git no longer has them."""
        found = [self.repository.git.attempt("cat-file", "blob", f":{stage}:{name}") for stage in (1, 2, 3)]
        if any(version.returncode for version in found[1:]):
            return None
        try:
            return [block.split(decode(version.stdout)) for version in found]
        except (Unreadable, block.Damaged):
            return None

    def read(self, name: str, reader: str) -> Reading:
        """Read a file and the tracked files that it imports, with links that lead from the file `reader`.

        Raises NotNow.
        """
        context = Context(self.path_of(name), "", "rules", links_from=os.path.dirname(self.path_of(reader)))
        reading = Reading([], {name}, set())
        self._read(context, reading, (), set())
        return reading

    def _read(self, context: Context, reading: Reading, importers: tuple[str, ...], done: set[object]) -> None:
        """Add a file to the reading, once for each context that it is imported in."""
        name = self.name_of(context.path)
        if name in importers or (name, context.above) in done:
            return
        done.add((name, context.above))
        text = self._own_text(name)

        def resolve(word: str) -> str:
            return self._imported(name, word) or _NOWHERE

        labelled = context._replace(origin="repository", label=label_of(name))
        source = read_source(self._with_only_tracked_imports(name, text), labelled, self._scanner.lines(text), resolve)
        reading.entries.extend(entry for entry in source.entries if not entry.is_memory)
        reading.neighbours.update(pairwise(text.split("\n")))
        for imported in source.imports if len(importers) < _IMPORT_DEPTH else ():
            if imported.path != _NOWHERE:
                reading.names.add(self.name_of(imported.path))
                inherited = context._replace(
                    path=imported.path,
                    heading=imported.heading,
                    rule=imported.rule,
                    only=imported.only,
                    skip=imported.skip,
                )
                self._read(inherited, reading, (*importers, name), done)

    def _own_text(self, name: str) -> str:
        file = self._gatherer.file(self.path_of(name))
        text = file.parts.outside
        # Any other letter means that git is told to overlook this clone's changes.
        is_overlooked = self._tags.get(name, "H") not in "HM"
        if file.fault or is_overlooked or self.is_in_conflict(name, text) or len(text) > _TEXT_MAX_CHARACTERS:
            raise NotNow(name)
        return text.rstrip("\n")

    def _imported(self, importer: str, word: str) -> str | None:
        """Find the tracked document that an `@` word names. One that starts from the home differs between machines."""
        name = os.path.normpath(os.path.join(os.path.dirname(importer), word))
        file_name = os.path.basename(name)
        is_document = os.path.splitext(file_name)[1] in _IMPORTABLE and not file_name.startswith(".")
        return self.path_of(name) if is_document and self.holds(name) else None

    def _with_only_tracked_imports(self, name: str, text: str) -> str:
        """Put backticks around each other `@` word in a sentence, so that no machine looks for its file."""
        if "@" not in text:
            return text
        lines = []
        for line, is_code in with_code_flags(text):
            words = [] if is_code or _ONLY_IMPORTS.fullmatch(line) else mentions(line)
            for word in words:
                if not self._imported(name, word):
                    line = re.sub(rf"(?<![\w`])@{re.escape(word)}(?![\w`/-])", lambda found: f"`{found[0]}`", line)
            lines.append(line)
        return "\n".join(lines)


def label_of(name: str) -> str:
    """Make the heading under which a tracked file's text is rendered."""
    return " ".join(["From", *f"./{name}".encode(errors="replace").decode().split()])
