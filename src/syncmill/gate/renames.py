"""Telling which new test is an old one under another name."""

import re
from collections.abc import Collection, Mapping, Sequence

from syncmill.gate import definitions
from syncmill.gate.results import TestResult
from syncmill.gate.sources import TestSources
from syncmill.system.regex import regex

_ALIKE = 0.6
"""The share of its words that a rewritten test has in common with the old one."""
_PAIRS_MAX = 20_000
_CASE = regex(r"(?P<title>[^\[]+)\[(?P<case>.*)\]|(?P<parent>.*::Test\w*)/(?P<subtest>.*)")


class Renames:
    """Pairs the user's tests that are gone with the candidate's tests that took their place.

    A successor tests what the old one did, on the same inputs. Any other new test is no excuse for losing one.
    """

    def __init__(self, sources: TestSources, old_failures: Collection[str], proofs: Collection[str]) -> None:
        self._sources = sources
        self._old_failures = old_failures
        self._proofs = proofs

    def pair(
        self, gone: Sequence[TestResult], new: Sequence[TestResult], rewritten: Sequence[TestResult]
    ) -> dict[str, str]:
        """Return each old name with its successor's. A test may also have been merged into one that was `rewritten`."""
        spare = {test.name: test for test in new}
        pairs = _by_title(gone, spare)
        unpaired = [old for old in gone if old.name not in pairs]
        if len(unpaired) * (len(new) + len(rewritten)) > _PAIRS_MAX:
            return pairs
        ranked = [(self._likeness(old, test), old.name, test.name) for old in unpaired for test in spare.values()]
        for likeness, old_name, new_name in sorted(ranked, reverse=True):
            if likeness and old_name not in pairs and new_name in spare:
                pairs[old_name] = spare.pop(new_name).name
        for old in unpaired:
            if old.name not in pairs and (host := self._taken_in_by(old, [*new, *rewritten])):
                pairs[old.name] = host
        return pairs

    def _likeness(self, old: TestResult, new: TestResult) -> float:
        """Say how surely a new test is the old one rewritten. Zero means that it is not."""
        old_title, old_case = _title_and_case(old)
        new_title, new_case = _title_and_case(new)
        if old_case and new_case and not self._is_same_case(old_case, new_case):
            return 0
        before = "\n".join(definitions.statements(self._sources.before(old)))
        after = "\n".join(definitions.statements(self._sources.after(new)))
        titles = definitions.similarity(_as_words(old_title), _as_words(new_title))
        if old_case and old_title == new_title:
            likeness = 1.0 if new_case else 0.0
        elif before and after:
            likeness = self._body_likeness(old, before, after, titles)
        else:
            likeness = titles if titles >= _ALIKE else 0
        if not likeness:
            return 0
        return likeness + definitions.similarity(old_case, new_case) + (new.name in self._proofs)

    def _body_likeness(self, old: TestResult, before: str, after: str, titles: float) -> float:
        words = definitions.similarity(before, after)
        inputs = definitions.inputs(before)
        kept_inputs = inputs & definitions.inputs(after)
        calls_the_same = _share_a_name(definitions.calls(before), definitions.calls(after))
        if inputs:
            is_alike = 2 * len(kept_inputs) >= len(inputs) and (calls_the_same or words >= _ALIKE)
        else:
            is_alike = calls_the_same or words >= _ALIKE
        # Deleting an old failure is the easiest way to a green gate, so its successor needs more than a like name.
        if not is_alike and old.name not in self._old_failures:
            is_alike = calls_the_same and titles >= 0.4
        return 0.1 + words + titles if is_alike else 0

    def _is_same_case(self, old: str, new: str) -> bool:
        """True if two cases of a table have the same first input, or only their labels tell their rows apart."""
        old_parts = _parts(old)
        new_parts = _parts(new)
        if old_parts[:1] == new_parts[:1] or set(old_parts) <= set(new_parts):
            return True
        rows = zip(self._sources.rows_before(old), self._sources.rows_after(new), strict=False)
        return any(definitions.similarity(before, after) >= _ALIKE for before, after in rows)

    def _taken_in_by(self, old: TestResult, hosts: Sequence[TestResult]) -> str | None:
        """Find where an old test went that was merged into another, or split into several."""
        if _title_and_case(old)[1]:
            return None
        lines = definitions.statements(self._sources.before(old))
        bodies = {test.name: definitions.statements(self._sources.after(test)) for test in hosts}
        for name, body in bodies.items():
            if lines and set(lines) <= set(body):
                return name
        words = set(definitions.telling_words("\n".join(lines)))
        found = {name: words.intersection(definitions.telling_words("\n".join(body))) for name, body in bodies.items()}
        parts = [name for name in found if found[name]]
        is_split = len(words) >= 4 and len(parts) > 1 and words <= set().union(*found.values())
        if not is_split or old.name in self._old_failures:
            return None
        return max(parts, key=lambda name: name in self._proofs)


def title(test: TestResult) -> str:
    """Return a test's own name, without its file or class."""
    name, bracket, case = test.name.partition("[") if test.name.endswith("]") else (test.name, "", "")
    for separator in (" > ", "::", "."):
        if separator in name:
            return name.rpartition(separator)[2] + bracket + case
    return test.name


def _by_title(gone: Sequence[TestResult], spare: dict[str, TestResult]) -> dict[str, str]:
    """Pair the tests that have only moved to another file or class, and take them out of `spare`."""
    namesakes: Mapping[str, list[str]] = _group_by_title(spare.values())
    pairs = {}
    for old in gone:
        if names := namesakes.get(title(old)):
            pairs[old.name] = spare.pop(names.pop(0)).name
    return pairs


def _group_by_title(tests: Collection[TestResult]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for test in tests:
        groups.setdefault(title(test), []).append(test.name)
    return groups


def _title_and_case(test: TestResult) -> tuple[str, str]:
    """Split the name of a parametrised test, or of a subtest in Go. Any other has no case."""
    found = _CASE.fullmatch(title(test)) or _CASE.fullmatch(test.name)
    if not found:
        return title(test), ""
    if found["title"]:
        return found["title"], found["case"]
    return found["parent"].rpartition("::")[2], found["subtest"]


def _parts(case: str) -> list[str]:
    """Split pytest's id of a case into its values. A hyphen joins them, and may also be a minus sign."""
    return re.split(r"(?<=[^-])-", case)


def _as_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return re.sub(r"\btest\b", "", spaced)


def _share_a_name(old: Collection[str], new: Collection[str]) -> bool:
    """True if two tests call a function of the same name, or of one that only gained or lost a word."""
    old_words = [set(_as_words(name).split()) for name in old]
    new_words = [set(_as_words(name).split()) for name in new]
    return any(one <= other or other <= one for one in old_words for other in new_words if one and other)
