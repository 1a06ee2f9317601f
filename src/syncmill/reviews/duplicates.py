"""Merging the findings that several reviewers share, and putting them in order."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.gate import definitions
from syncmill.model.findings import Finding

_NEAR_LINES = 3
_SHARED_WORDS = 0.6
_LEAST_SHARED_WORDS = 3
_STANDINGS = ("confirmed", "opinion", "refuted")
_ORIGINS = ("regression", "new_code", "unknown", "old_fault")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\d_]+")
_FILLERS = re.compile(r"an?|the|is|are|be|it|its|of|to|in|on|for|and|or|not|when|with|that|this|def|test|assert|self")


def grouped(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the findings by fault. The gravest group comes first, and the best proved finding leads each."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=_gravity):
        group = next((group for group in groups if _is_duplicate(finding, group[0])), None)
        if group is None:
            groups.append([finding])
        else:
            group.append(finding)
    return sorted(groups, key=lambda group: (_gravity(group[0]), group[0].file, group[0].line))


def proofs(group: Sequence[Finding]) -> list[Finding]:
    """List a group's confirmed findings, but for those whose test only repeats an earlier one's."""
    distinct: dict[str, Finding] = {}
    for finding in group:
        if finding.confirmed:
            distinct.setdefault(proof_key(finding), finding)
    return list(distinct.values())


def merged(group: Sequence[Finding]) -> Finding:
    """Return a group's first finding, with the others' reviewers and wordings."""
    agents = tuple(dict.fromkeys(finding.agent for finding in group))
    wordings = tuple(dict.fromkeys(finding.summary for finding in group))
    return replace(group[0], also_by=agents[1:], also_said=wordings[1:])


def with_tests_of(finding: Finding, others: Sequence[Finding], commit: str) -> Finding:
    """Add the tests of its duplicates to a finding, so that they are shown, and a fix must pass them all."""
    every = [finding, *others]
    return replace(
        finding,
        also_tests=tuple(dict.fromkeys(other.test for other in others if other.test and other.test != finding.test)),
        failing=tuple(dict.fromkeys(name for one in every for name in one.failing)),
        output="\n".join(one.output for one in every),
        source="\n\n".join([finding.source, *(f"And in {other.test}:\n{other.source}" for other in others)]),
        test_files=tuple(dict.fromkeys(path for one in every for path in one.test_files)),
        commit=commit,
    )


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
    shared = len(ours & theirs)
    if not (is_near and shared):
        return False
    is_alike = 2 * shared >= _SHARED_WORDS * (len(ours) + len(theirs))
    if _tests_disagree(finding, kept):
        # "Wrong for odd numbers" must not lend its proof to "Wrong for negative numbers".
        return is_alike and shared == min(len(ours), len(theirs))
    is_within = shared >= max(_LEAST_SHARED_WORDS, _SHARED_WORDS * min(len(ours), len(theirs)))
    return is_alike or (finding.confirmed and is_within)


def _tests_disagree(one: Finding, other: Finding) -> bool:
    """True if both have a test that ran, and these differ on the change or on its base."""
    return "opinion" not in (one.standing, other.standing) and _gravity(one) != _gravity(other)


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


def proof_key(finding: Finding) -> str:
    """Return what is the same for two copies of a test: its code, without its name or blank lines."""
    source = finding.source
    for name in definitions.find_definitions(source):
        source = source.replace(name, "", 1)
    return "\n".join(line.rstrip() for line in source.splitlines() if line.strip())
