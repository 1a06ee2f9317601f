"""Which candidates may win, and which of those are in the running, before any cross-testing."""

import os
from collections.abc import Sequence

from syncmill.model import Candidate

_SUBSTANCE = {"none": 1, "other": 2, "code": 3}


def is_usable(candidate: Candidate, may_change_tests: bool) -> bool:
    """True if it may win: it finished, did not fail the gate, and weakens no test without permission."""
    return candidate.eligible and (may_change_tests or not candidate.weakening)


def settles_the_task(candidate: Candidate, may_change_tests: bool, task: str) -> bool:
    """True if there is no reason to pay for another attempt."""
    if any(os.path.basename(risk.path).lower() not in task.lower() for risk in candidate.risky):
        return False
    if candidate.is_answer:
        return is_usable(candidate, may_change_tests)
    does_work = candidate.is_a_change and candidate.substance != "none"
    excused = may_change_tests and candidate.verdict == "edits_tests"
    return is_usable(candidate, may_change_tests) and does_work and (excused or not candidate.is_unproven)


def standing(candidate: Candidate) -> tuple[int, int, bool, bool]:
    """Rank a candidate by its own gate. Higher is better."""
    is_clean = candidate.verdict != "edits_tests" and not candidate.weakening and not candidate.risky
    return _substance(candidate), candidate.fixed_count, not candidate.is_unproven, is_clean


def front_runners(candidates: Sequence[Candidate], may_change_tests: bool) -> list[Candidate]:
    """List the usable candidates that do the most substantial work, in their order."""
    usable = [candidate for candidate in candidates if is_usable(candidate, may_change_tests)]
    # Where the task asks to be told something, a patch does not beat a reply.
    if answers := [candidate for candidate in usable if candidate.is_answer and not candidate.is_a_change]:
        return answers
    # Doing nothing is an answer only where no test was waiting to be fixed.
    usable = [candidate for candidate in usable if candidate.files or not candidate.is_unproven]
    best = max(map(_substance, usable), default=0)
    # If real work is kept out only because it weakens tests, a comment or an empty patch is no result to offer instead.
    if best <= _SUBSTANCE["none"] and any(map(_is_real_work, candidates)):
        return []
    runners = [candidate for candidate in usable if _substance(candidate) == best]
    runners = [candidate for candidate in runners if candidate.verdict != "unchecked"] or runners
    runners = [candidate for candidate in runners if not any(is_safer(rival, candidate) for rival in runners)]
    # One that had to change the user's tests loses only to a clean rival that has shown as much.
    flagged = [candidate for candidate in runners if candidate.verdict == "edits_tests" and not candidate.is_unproven]
    most_shown = max(map(_shown, flagged), default=(0, False))
    return [candidate for candidate in runners if candidate.verdict == "edits_tests" or _shown(candidate) >= most_shown]


def is_safer(rival: Candidate, candidate: Candidate) -> bool:
    """True if a rival does as much for the user's tests without the risky files that a candidate has."""
    is_as_good = rival.fixed_count >= candidate.fixed_count and rival.is_unproven <= candidate.is_unproven
    edits_more_tests = rival.verdict == "edits_tests" and candidate.verdict != "edits_tests"
    return bool(candidate.risky) and not rival.risky and is_as_good and not edits_more_tests


def _is_real_work(candidate: Candidate) -> bool:
    """True if it finished, did not fail the gate, and changes more than comments."""
    return candidate.eligible and _substance(candidate) > _SUBSTANCE["none"]


def _substance(candidate: Candidate) -> int:
    if not candidate.is_a_change:
        return 0
    if candidate.fixed_count:
        return _SUBSTANCE["code"]
    return _SUBSTANCE[candidate.substance]


def _shown(candidate: Candidate) -> tuple[int, bool]:
    """How many of the user's tests it fixes, and whether any test at all tells it from the base."""
    return candidate.fixed_count, bool(candidate.fixed_count or candidate.proofs)
