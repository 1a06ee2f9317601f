"""Whether a patch does any work, or only leaves comments, notes and scratch files."""

import ast
import os
import re
import warnings
from collections.abc import Collection

from syncmill.gate.changes import ChangeFinder
from syncmill.gate.imports import is_imported
from syncmill.gate.layout import is_code, split_inline_tests
from syncmill.model import Substance
from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex

_LEFTOVER = regex(r"\.(bak|backup|orig|rej|old|tmp|swp)$|~$|(^|/)nohup\.out$")
# These count only in the repository's root, which is where agents try things out.
_EXPERIMENT = regex(
    r"(repro(duc(e|er|tion))?|replicate|simulate|debug|scratch|tmp|temp|verify|check|investigate|quick_?test)([_-].*|\d*)\.\w+"
    r"|.*[_-](repro|bug|issue|fix|debug)\d*\.(py|[cm]?[jt]s|sh)|.*\.log"
    r"|(notes?|todo|plan|(\w+_)?(summary|solution|analysis|findings|report|investigation))\.(md|txt)",
    re.IGNORECASE,
)
_PROSE = regex(
    r"\.(md|markdown|rst|adoc)$|(^|/)docs?/.*\.txt$|(^|/)(readme|notes?|todo|changes|changelog|news|authors)(\.txt)?$",
    re.IGNORECASE,
)
_ASKS_FOR_TESTS = regex(r"test|spec|cover|fixture|snapshot|flak|assert|mock", re.IGNORECASE)
_ASKS_FOR_PROSE = regex(
    r"\b(docs?|document\w*|docstrings?|readme|changelog|comments?|typos?|spelling|wording|licen[sc]e|translat\w+)\b",
    re.IGNORECASE,
)
# A string that is left open ends with its line, so that no text is searched twice.
_STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|`[^`]*+`?"""
_HASH_COMMENT = regex(rf"({_STRING})|(?<!\S)#(?!!).*")
_SLASH_COMMENT = regex(rf"({_STRING})|//(?!go:).*|/\*[\s\S]*?(?:\*/|\Z)")
_USES_HASH = regex(r"\.(pyi?|pyx|rb|sh|bash|exs?)$")


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def looks_like_scratch(path: str, task: str) -> bool:
    """True if a new file's name is that of a backup or an experiment, and the task did not ask for it."""
    name = os.path.basename(path)
    if name in task:
        return False
    return bool(_LEFTOVER.search(path) or (name == path and _EXPERIMENT.fullmatch(name)))


def scratch_files(trees: Trees, base: str, commit: str, task: str) -> list[str]:
    """List the new files of a patch that look like leftovers, and that none of its other files mentions."""
    changed = trees.changed(base, commit)
    suspects = [path for path in changed if looks_like_scratch(path, task)]
    suspects = [path for path in suspects if path not in trees.files(base)]
    if not suspects:
        return []
    others = [trees.files(commit).get(path) for path in changed if path not in suspects and is_code(path)]
    trees.preload(others)
    used = {path for path in suspects if is_code(path) and any(is_imported(path, trees.text(blob)) for blob in others)}
    return [path for path in suspects if path not in used]


def substance(
    trees: Trees, finder: ChangeFinder, base: str, commit: str, task: str, scratch: Collection[str]
) -> Substance:
    """Say what kind of work a patch is."""
    changed = [path for path in trees.changed(base, commit) if path not in scratch]
    layout = finder.layout_of(changed)
    found: Substance = "none"
    for path in changed:
        if layout.is_test(path):
            if _ASKS_FOR_TESTS.search(task):
                found = "other"
        elif is_prose(path):
            if _is_asked_for(path, task) or not any(map(is_code, trees.files(base))):
                found = "other"
        elif not is_code(path):
            return "code"
        else:
            before = trees.files(base).get(path)
            after = trees.files(commit).get(path)
            if before is None or after is None or before.mode != after.mode:
                return "code"
            trees.preload([before, after])
            old_code, old_tests = split_inline_tests(path, trees.text(before))
            new_code, new_tests = split_inline_tests(path, trees.text(after))
            if not _differ_only_in_comments(path, old_code, new_code):
                return "code"
            asks_for = _ASKS_FOR_TESTS if old_tests != new_tests else _ASKS_FOR_PROSE
            if asks_for.search(task):
                found = "other"
    return found


def _is_asked_for(path: str, task: str) -> bool:
    return bool(_ASKS_FOR_PROSE.search(task)) or os.path.basename(path).lower() in task.lower()


def _differ_only_in_comments(path: str, before: str, after: str) -> bool:
    if _without_comments(path, before) == _without_comments(path, after):
        return True
    if not path.endswith(".py"):
        return False
    try:
        return _without_docstrings(before) == _without_docstrings(after)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _without_comments(path: str, code: str) -> list[str]:
    comment = _HASH_COMMENT if _USES_HASH.search(path) else _SLASH_COMMENT
    stripped = comment.sub(lambda found: found[1] or "", code)
    return [line.rstrip() for line in stripped.splitlines() if line.strip()]


def _without_docstrings(code: str) -> list[str]:
    """Return the lines of Python code, without comments and without the strings that stand alone."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    lines = code.split("\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            if lines[node.lineno - 1][: node.col_offset].strip():
                continue
            for number in range(node.lineno - 1, node.end_lineno or 0):
                lines[number] = ""
    return _without_comments(".py", "\n".join(lines))
