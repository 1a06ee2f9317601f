"""Merging the findings that several reviewers share, and putting them in order."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.gate import definitions
from syncmill.model.findings import Finding

_NEAR_LINES = 3
_SHARED_WORDS = 0.6
_STANDINGS = ("confirmed", "opinion", "refuted")
_ORIGINS = ("regression", "new_code", "unknown", "old_fault")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\d_]+")
_FILLERS = re.compile(r"an?|the|is|are|be|it|its|of|to|in|on|for|and|or|not|when|with|that|this|def|test|assert|self")


def merged(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Return the findings with the gravest first, and each duplicate folded into the best proved of its kind."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=_gravity):
        position = next((place for place, other in enumerate(kept) if _is_duplicate(finding, other)), None)
        if position is None:
            kept.append(finding)
            continue
        first = kept[position]
        wordings = dict.fromkeys([first.summary, *first.also_said, finding.summary])
        kept[position] = replace(first, also_by=(*first.also_by, finding.agent), also_said=tuple(wordings)[1:])
    kept.sort(key=lambda finding: (_gravity(finding), finding.file, finding.line))
    return tuple(replace(each, also_by=tuple(dict.fromkeys((each.agent, *each.also_by)))[1:]) for each in kept)


def telling_words(text: str) -> set[str]:
    """Return the words of a sentence or of code, cut to their stems so that "rounds" and "rounded" are one."""
    words = (word.lower() for word in _WORD.findall(text))
    return {word[:5].removesuffix("s") for word in words if not _FILLERS.fullmatch(word)}


def _gravity(finding: Finding) -> tuple[int, int]:
    return _STANDINGS.index(finding.standing), _ORIGINS.index(finding.origin)


def _is_duplicate(finding: Finding, kept: Finding) -> bool:
    """True if two findings are one fault. A line can hold two faults, so the place alone is not enough."""
    if finding.file != kept.file:
        return False
    is_near = abs(finding.line - kept.line) <= _NEAR_LINES
    if finding.agent == kept.agent:
        return is_near and finding.summary == kept.summary and (finding.line == kept.line or _test_alike(finding, kept))
    if finding.confirmed and _test_alike(finding, kept):
        return True
    ours, theirs = telling_words(finding.summary), telling_words(kept.summary)
    return is_near and 2 * len(ours & theirs) >= _SHARED_WORDS * (len(ours) + len(theirs)) > 0


def _test_alike(one: Finding, other: Finding) -> bool:
    """True if their tests give the same inputs to the same functions."""
    ours, theirs = _body(one.source), _body(other.source)
    inputs = definitions.inputs(ours)
    return (
        bool(inputs) and inputs == definitions.inputs(theirs) and definitions.calls(ours) == definitions.calls(theirs)
    )


def _body(source: str) -> str:
    tests = definitions.find_definitions(source).values()
    return "\n".join(line for test in tests for line in definitions.statements(test))
