"""Reading a reviewer's reply."""

import posixpath
import re
from collections.abc import Collection
from typing import NamedTuple

from syncmill.agents.answers import json_values
from syncmill.system.text import one_line

_SUMMARY_CHARACTERS = 1000
_EMPTY_ARRAY = re.compile(r"^[ \t]*`*(?:json)?\s*\[\s*\]`*[ \t\r]*$", re.MULTILINE)


class Claim(NamedTuple):
    """A finding as its reviewer gave it, before any test has run."""

    file: str
    line: int
    summary: str
    test: str
    """The file with its test, or nothing."""
    test_name: str
    """Which of that file's tests it means, or nothing."""


class Garbled(Exception):
    """A reply that is no review. Its text says why."""


def read_claims(reply: str, paths: Collection[str]) -> list[Claim]:
    """Return a reply's findings. Only an array that is plainly empty means that there are none.

    `paths` are the files in the reviewer's workspace.
    """
    values = [value.get("findings") if isinstance(value, dict) else value for value in json_values(reply)]
    arrays = [value for value in values if isinstance(value, list)]
    for array in reversed(arrays):
        if any(isinstance(item, dict) and "summary" in item for item in array):
            return list(dict.fromkeys(_claim(item, paths) for item in array))
    if not reply.strip():
        raise Garbled("the reply is empty")
    if '"summary"' in reply:
        raise Garbled("its findings are not in a whole, valid JSON array")
    if any(isinstance(item, dict) for array in arrays for item in array):
        raise Garbled("its findings have no `summary`")
    if [] in arrays or _EMPTY_ARRAY.search(reply):
        return []
    raise Garbled("it has no JSON array of findings")


def _claim(item: object, paths: Collection[str]) -> Claim:
    if not isinstance(item, dict):
        raise Garbled("a finding is no JSON object")
    summary = item.get("summary")
    if not isinstance(summary, str) or not summary.strip():
        raise Garbled("a finding has no `summary`")
    file = item.get("file") or ""
    test = item.get("test") or ""
    if not isinstance(file, str) or not isinstance(test, str):
        raise Garbled("a finding's `file` or `test` is not one path")
    test_file, _, test_name = test.partition("::")
    # Models also write a line as "12" or "12-15".
    line = re.match(r"\d{1,9}", str(item.get("line")))
    return Claim(
        _from_root(file, paths),
        int(line[0]) if line else 0,
        one_line(summary, _SUMMARY_CHARACTERS),
        _from_root(test_file, paths),
        one_line(test_name),
    )


def _from_root(written: str, paths: Collection[str]) -> str:
    """Spell a path as git does.

    Reviewers also start one at the workspace's own folder, at a diff's `a/` or `b/`, or at a folder further down.
    """
    path = posixpath.normpath(written.strip()) if written.strip() else ""
    if path not in paths and path.startswith(("/", "a/", "b/")):
        parts = path.split("/")
        endings = ("/".join(parts[start:]) for start in range(1, len(parts)))
        path = next((ending for ending in endings if ending in paths), path)
    if path not in paths:
        longer = [known for known in paths if known.endswith(f"/{path}")]
        path = longer[0] if len(longer) == 1 else path
    return path if path in paths and path.isprintable() else one_line(path)
