"""One score for each contender: the tests that it fixes and passes, agreement, its agent's record, and tidiness."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from syncmill.engine.agreement import SourceChange, copies, overlap
from syncmill.model import Score, Suite

# One of the user's own tests outweighs everything else together.
_FIXED_TEST = 4.0
_ALL_SUITES = 0.9
_DECIDING_SUITE = 0.05
_FULL_OVERLAP = 0.7
# Three agents that wrote the same code outweigh a test that only its own author passes. Two do not.
_COPIES = (0.0, 0.1, 1.0)
_PERFECT_RECORD = 0.7
_SCRATCH = -0.15
_CHANGED_TESTS = -0.02
_PRIOR_RUNS = 4


class Record(NamedTuple):
    """An agent's runs in which the user chose a result or turned them all down, and those in which it was chosen."""

    decided: int = 0
    chosen: int = 0

    @property
    def rate(self) -> float:
        """The share chosen, drawn toward a half while there are few runs."""
        return (self.chosen + _PRIOR_RUNS / 2) / (self.decided + _PRIOR_RUNS)


class Entrant(NamedTuple):
    """What is known of one contender."""

    id: str
    change: SourceChange
    record: Record = Record()
    fixed: int = 0
    has_scratch: bool = False
    changes_tests: bool = False


def score(
    entrants: Sequence[Entrant], changes: Mapping[str, SourceChange], suites: Sequence[Suite] = ()
) -> dict[str, Score]:
    """Score the contenders. `changes` has the work of every candidate that counts toward agreement, theirs too."""
    counted = [suite for suite in suites if suite.counted]
    scores = {}
    for entrant in entrants:
        others = [change for name, change in changes.items() if name != entrant.id]
        agreement = _FULL_OVERLAP * overlap(entrant.change, others)
        agreement += _COPIES[min(copies(entrant.change, others), len(_COPIES) - 1)]
        record = _PERFECT_RECORD * (entrant.record.rate - 0.5)
        if any(_outdoes(rival, entrant, counted, changes) for rival in entrants):
            agreement = 0
            record = -_PERFECT_RECORD / 2
        tidiness = 0.0
        if entrant.has_scratch:
            tidiness += _SCRATCH
        if entrant.changes_tests:
            tidiness += _CHANGED_TESTS
        points = (_FIXED_TEST * entrant.fixed, _suite_points(entrant, counted), agreement, record, tidiness)
        scores[entrant.id] = Score(*(round(part, 4) for part in points))
    return scores


def _suite_points(entrant: Entrant, suites: Sequence[Suite]) -> float:
    if not suites:
        return 0
    points = _ALL_SUITES * sum(suite.shares[entrant.id] for suite in suites) / len(suites)
    if any(suite.author == entrant.id and len(suite.passed_by) < len(suite.shares) for suite in suites):
        points += _DECIDING_SUITE
    return points


def _outdoes(rival: Entrant, entrant: Entrant, suites: Sequence[Suite], changes: Mapping[str, SourceChange]) -> bool:
    """True if the tests alone put a rival above an entrant, so that no tie-break should speak for the entrant.

    The rival passes all that the entrant does and more, and that includes tests which were written for other code.
    """
    passed = {suite.author for suite in suites if entrant.id in suite.passed_by}
    passed_by_rival = {suite.author for suite in suites if rival.id in suite.passed_by}
    is_confirmed = any(changes[author].lines != rival.change.lines for author in passed_by_rival)
    return passed < passed_by_rival and is_confirmed
