"""The sentence that explains a winner, and says whether tests decided or only a tie-break did."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from syncmill.model import Candidate, Evidence, Score
from syncmill.system.text import count


class Reason(NamedTuple):
    """Why a candidate won."""

    text: str
    decided_by: Literal["gate", "tests", "tie_break"] | None = None


def without_winner(candidates: Sequence[Candidate]) -> str:
    """Explain why nothing won, where the verdicts alone do not."""
    weakening = [
        candidate
        for candidate in candidates
        if candidate.weakening and (candidate.eligible or candidate.fault == candidate.weakening)
    ]
    if weakening:
        first = weakening[0]
        return (
            f"Nothing wins: {first.label} weakens the tests. If the task calls for that, "
            f"`syncmill select {first.id}` takes it, and `--may-change-tests` allows it next time."
        )
    if any(candidate.eligible for candidate in candidates):
        return "Nothing wins: tests fail as they did before, and no usable result changes anything."
    return ""


def by_standing(winner: Candidate, runners: Sequence[Candidate], made: Sequence[Candidate]) -> Reason:
    """Explain a winner that was chosen with no cross-testing."""
    has_patches = any(rival.is_a_change for rival in made)
    if winner.is_answer and not winner.is_a_change:
        return Reason("The task asks for an answer, so no change is taken." if has_patches else "")
    if not winner.is_a_change:
        return Reason("The changes that were made cannot be used." if has_patches else "No agent changed a file.")
    if winner.is_unproven:
        return Reason(f"{winner.label} is the last resort: it breaks nothing, but no test shows that it does the task.")
    if winner.substance == "none":
        return Reason(f"{winner.label} is the last resort: no result changes any code.")
    rivals = [rival for rival in runners if rival is not winner]
    if rivals and all(winner.fixed_count > rival.fixed_count for rival in rivals):
        return Reason(f"{winner.label} wins on tests: {_fixes_most(winner, rivals)}.", "tests")
    if rivals:
        return Reason(f"{winner.label} wins on priority among {count(len(runners), 'usable change')}.", "tie_break")
    others = [rival for rival in made if rival is not winner and rival.eligible and not rival.weakening]
    if not any(rival.is_a_change for rival in others):
        return Reason(f"{winner.label} wins as the only usable change.", "gate")
    if not winner.risky and any(rival.risky for rival in others):
        return Reason(f"{winner.label} wins as the best usable change that has no risky file.", "gate")
    if winner.verdict == "edits_tests" and winner.proofs:
        shown = "the tests that it changed fail on the old code and pass on its own, and no rival shows as much"
        return Reason(f"{winner.label} wins on tests: {shown}. Read those changes.", "tests")
    return Reason(
        f"{winner.label} wins as the only usable result that does more than comments, notes or tests.", "gate"
    )


def by_score(ranked: Sequence[Candidate], evidence: Evidence) -> Reason:
    """Explain the first of the contenders, which are ranked by their scores."""
    winner, *rivals = ranked
    if not rivals:
        return Reason(f"{winner.label} wins: every change that is still in the running is the same patch.", "gate")
    if all(winner.fixed_count > rival.fixed_count for rival in rivals):
        return Reason(f"{winner.label} wins on tests: {_fixes_most(winner, rivals)}.", "tests")
    rivals = [rival for rival in rivals if rival.fixed_count == winner.fixed_count]
    counted = [suite for suite in evidence.suites if suite.counted]
    votes = evidence.votes(winner.id)
    most = max(evidence.votes(rival.id) for rival in rivals)
    if votes > most:
        if all(suite.author == winner.id for suite in counted if winner.id in suite.passed_by):
            own = "its rivals fail it, but nothing else says that this test is right"
            return Reason(f"{winner.label} wins on a test of its own: {own}.", "tests")
        tally = f"it passes {votes} of {count(len(counted), 'new test suite')}, and no rival passes more than {most}"
        return Reason(f"{winner.label} wins on evidence: {tally}.", "tests")
    runner_up = next(rival for rival in rivals if evidence.votes(rival.id) == most)
    if not counted:
        tests = "No test that fails on the base tells the usable changes apart"
    elif votes == most:
        tests = f"It passes {votes} of {count(len(counted), 'new test suite')}, as does {runner_up.id}"
    else:
        tests = f"It fails a test that {runner_up.id} passes"
    cause = _tie_break(evidence.scores[winner.id], evidence.scores[runner_up.id])
    return Reason(f"{winner.label} wins only on a tie-break: {cause}. {tests}.", "tie_break")


def _tie_break(winner: Score, runner_up: Score) -> str:
    """Name the part of the score that did most for the winner."""
    margins = {
        "it wrote or passes more of the new tests": winner.suites - runner_up.suites,
        "its change agrees most with the others": winner.agreement - runner_up.agreement,
        "its agent has the better record in this project": winner.record - runner_up.record,
        "its patch is tidier": winner.tidiness - runner_up.tidiness,
    }
    cause = max(margins, key=margins.__getitem__)
    return cause if winner.total > runner_up.total else "the scores are equal, and it comes first in priority"


def _fixes_most(winner: Candidate, rivals: Sequence[Candidate]) -> str:
    most = max(rival.fixed_count for rival in rivals)
    return f"it fixes {winner.fixed_count} of yours, and no rival fixes more than {most}"
