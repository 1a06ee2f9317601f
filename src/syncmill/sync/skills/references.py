"""Paths in a skill, a command or a subagent that lead out of it, and how a copy still finds what they name."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from syncmill.sync.disk import Disk
from syncmill.sync.tree import Tree

SKILL_DIRECTORY = re.compile(r"\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")

_PATH_CHARACTER = r"[\w.%+~@/-]"
# A path with spaces is known by the brackets or quotes around it.
_CLIMBING = re.compile(
    r"(?<=[<\"'`(])(?:\./)?\.\./[\w .%+~@/-]+(?=[>\"'`)#])"
    rf"|(?<![\w.-])(?:\./)?\.\./{_PATH_CHARACTER}*[\w/]"
)
_BESIDE = re.compile(rf"(?:(?<=\]\()|(?<=\]: ))\w{_PATH_CHARACTER}*|(?<![\w./-])\.\.?/{_PATH_CHARACTER}*\w")
# As in `Path(__file__).parents[2] / "_shared"`, `join(here, "..", "lib")` and `$(dirname "$here")/lib`.
_JOINED = re.compile(r"""(?:\.parent|\.parents\[\d\]|["']\.\.["']|\)\))\s*[/,]\s*["']([\w.-]+)|\)"?/([\w.-]+)""")
_MARKDOWN = (".md", ".markdown", ".mdx")


@dataclass
class Reach:
    """What a folder's files name outside it."""

    neighbours: dict[str, str] = field(default_factory=dict)
    """What must lie beside a copy: the real path of each, by its name."""
    pointed_at: set[str] = field(default_factory=set)
    """What a copy names by its whole path."""
    lost: list[str] = field(default_factory=list)
    """Why a copy would miss something."""


class Relocation:
    """Makes the tree of one entry of the source folder fit for another folder.

    A neighbour is brought along, unless it is among the `stranded`. Markdown names anything else by its whole path.
    """

    def __init__(self, disk: Disk, source: str, stranded: Collection[str]) -> None:
        self._disk = disk
        self._top = os.path.realpath(source)
        # Through a linked skill, `..` means one thing to the system and another to a model.
        self._tops = list(dict.fromkeys([self._top, source]))
        self._stranded = stranded
        self.reach = Reach()

    def apply(self, tree: Tree) -> Tree:
        moved = dict(tree)
        for name, node in tree.items():
            if node.kind == "file" and b"\0" not in node.data:
                text = self._text(name, node.data.decode(errors="surrogateescape"))
                moved[name] = node._replace(data=text.encode(errors="surrogateescape"))
        return moved

    def _text(self, name: str, text: str) -> str:
        is_markdown = (name or self._top).lower().endswith(_MARKDOWN)
        if not is_markdown:
            self._note_joined(name, text)
        return _CLIMBING.sub(lambda found: self._path(name, found, is_markdown), text)

    def _note_joined(self, name: str, text: str) -> None:
        """Note the neighbours whose path a script puts together."""
        for word in sorted({"".join(groups) for groups in _JOINED.findall(text)} - {".", "..", ".git"}):
            if os.path.lexists(f"{self._top}/{word}"):
                continue
            for top in self._tops:
                path = f"{os.path.dirname(top)}/{word}"
                if self._disk.exists(path):
                    if not self._bring(path):
                        self._lose(name, word)
                    break

    def _path(self, name: str, found: re.Match[str], is_markdown: bool) -> str:
        """Return what a copy says in place of a path that climbs."""
        written = found[0]
        # In `../lib/run.sh --fast` between quotes, the path ends at the space.
        for words in dict.fromkeys([written, written.partition(" ")[0]]):
            if located := next(self._targets(name, unquote(words)), None):
                break
        else:
            return written
        top, target = located
        if _is_within(target, top) and f"../{os.path.basename(top)}" not in words:
            return written
        folder = os.path.dirname(top)
        if _is_within(target, folder) and top in self._tops:
            entry = os.path.relpath(target, folder).partition("/")[0]
            if self._bring(f"{folder}/{entry}"):
                return written

        before = found.string[max(0, found.start() - 24) : found.start()]
        if name == "/SKILL.md" and before.endswith(("CLAUDE_SKILL_DIR}/", "CLAUDE_SKILL_DIR/")):
            self.reach.pointed_at.add(target)
            return written
        if not is_markdown or before.endswith("/"):
            self._lose(name, words)
            return written
        self.reach.pointed_at.add(target)
        return _spelt(target, words, before) + written.removeprefix(words)

    def _targets(self, name: str, path: str) -> Iterator[tuple[str, str]]:
        """Yield what a path may mean, each with the top from which it was reached."""
        if not path.strip("./") or ".git" in path.split("/"):  # such as `cd ../..`
            return
        starts = [(top, os.path.dirname(top + name)) for top in self._tops]
        starts += [(top, top) for top in self._tops if name]
        linked_file = os.path.realpath(self._top + name)
        starts.append((linked_file, os.path.dirname(linked_file)))
        for top, start in starts:
            target = os.path.normpath(f"{start}/{path}")
            if self._disk.exists(target):
                yield top, target

    def _bring(self, path: str) -> bool:
        """Note that a neighbour must lie beside each copy, or return False if it cannot."""
        name, real = os.path.basename(path), os.path.realpath(path)
        if real == self._top and name == os.path.basename(self._tops[-1]):
            return True
        return real not in self._stranded and self.reach.neighbours.setdefault(name, real) == real

    def _lose(self, name: str, path: str) -> None:
        self.reach.lost.append(f"{name[1:] or os.path.basename(self._top)} needs {path}, which cannot come along")


def anchored(disk: Disk, source: str, text: str, reach: Reach) -> str:
    """Give the whole path of each file that a command or a subagent names relative to itself."""
    folders = [os.path.dirname(os.path.realpath(source)), os.path.dirname(source)]

    def whole(found: re.Match[str]) -> str:
        for folder in folders:
            target = os.path.normpath(f"{folder}/{unquote(found[0])}")
            if disk.exists(target):
                reach.pointed_at.add(target)
                return _spelt(target, found[0], text[max(0, found.start() - 2) : found.start()])
        return found[0]

    return _BESIDE.sub(whole, text)


def _spelt(target: str, written: str, before: str) -> str:
    """Write a whole path where a relative one stood. A Markdown link cannot hold a space."""
    if before.endswith("]("):
        target = re.sub(r"[ ()%]", lambda found: quote(found[0]), target)
    return target + "/" * written.endswith("/")


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
