"""Finding the user's unpublished work where an agent has copied or moved it into another file."""

from collections.abc import Collection, Iterator

from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees

# Two people may well write the same line or two, so only a passage counts.
_PASSAGE_LINES = 3
_PASSAGE_CHARACTERS = 40
_FILE_CHARACTERS = 16

_Passage = tuple[str, ...]


def copies_of(store: Store, users_files: str, paths: Collection[str], start: str, tip: str) -> dict[str, str]:
    """Map each file that gains the user's work, from `start` to `tip`, to the file that this work is from.

    `users_files` is the checkout as the agent found it, and `paths` are those in which it has unpublished work.
    """
    trees = Trees(store)
    theirs, before, after = trees.files(users_files), trees.files(start), trees.files(tip)
    sources = [path for path in paths if path in theirs]
    if not sources:
        return {}
    changed = [path for path in trees.changed(start, tip) if path in after]
    trees.preload(files.get(path) for files in (theirs, before, after) for path in (*sources, *changed))

    # What the result has under the same name is the agents' work, as the merge has worked out.
    source_of: dict[_Passage, str] = {}
    own_lines: set[str] = set()
    for path in sources:
        published = {*_lines(trees.text(before.get(path))), *_lines(trees.text(after.get(path)))}
        lines = _lines(trees.text(theirs[path]))
        own_lines.update(set(lines) - published)
        source_of.update((passage, path) for passage in _passages(lines) if not published.issuperset(passage))

    gained: dict[str, list[_Passage]] = {}
    for path in changed:
        old = set(_passages(_lines(trees.text(before.get(path)))))
        new = _passages(_lines(trees.text(after[path])))
        gained[path] = [passage for passage in new if passage in source_of and passage not in old]

    # A licence's header, or the usual imports, are on the forge already in some other file.
    suspects = {line for passages in gained.values() for passage in passages for line in passage} & own_lines
    private = suspects - _lines_among(store, start, suspects)
    copies = {}
    for path, passages in gained.items():
        if copied := next((passage for passage in passages if private.intersection(passage)), None):
            copies[path] = source_of[copied]
    return copies


def _lines(text: str) -> list[str]:
    """Split a text into its lines that are not blank, without their indentation, which a move may change."""
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def _passages(lines: list[str]) -> Iterator[_Passage]:
    if len(lines) <= _PASSAGE_LINES and sum(map(len, lines)) >= _FILE_CHARACTERS:
        yield tuple(lines)
    for first in range(len(lines) - _PASSAGE_LINES + 1):
        passage = tuple(lines[first : first + _PASSAGE_LINES])
        if sum(map(len, passage)) >= _PASSAGE_CHARACTERS:
            yield passage


def _lines_among(store: Store, commit: str, lines: Collection[str]) -> set[str]:
    """Return those of the lines that some text file of a commit has."""
    patterns = "\n".join(line for line in lines if "\0" not in line).encode(errors="surrogateescape")
    if not patterns:
        return set()
    found = store.git.attempt("grep", "-hIF", "--no-color", "-f", "-", commit, stdin=patterns).stdout
    return set(_lines(found.decode(errors="surrogateescape"))).intersection(lines)
