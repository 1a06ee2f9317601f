"""The order of candidates before any cross-testing, and the sentence that explains a winner."""

from collections.abc import Sequence

from syncmill.model import Candidate, Evidence
from syncmill.system.text import count


def standing(candidate: Candidate) -> tuple[bool, bool, bool]:
    """Higher is better: any change over none, a clean pass over `edits_tests`, then tests left whole."""
    return candidate.is_a_change, candidate.verdict != "edits_tests", not candidate.weakening


def front_runners(candidates: Sequence[Candidate]) -> list[Candidate]:
    eligible = [candidate for candidate in candidates if candidate.eligible]
    best = max(map(standing, eligible), default=None)
    return [candidate for candidate in eligible if standing(candidate) == best]


def explain(winner: Candidate, contenders: Sequence[Candidate], evidence: Evidence | None) -> str:
    if not winner.is_a_change:
        return "No usable result changes anything."
    if winner.verdict == "edits_tests" or winner.weakening:
        return f"{winner.label} is the last resort: no result passes with your tests left whole."
    kind = "passing change" if winner.verdict == "passed" else "finished change"
    if len(contenders) == 1:
        return f"{winner.label} wins as the only clean {kind}."
    if evidence and len(evidence.contenders) == 1:
        return f"{winner.label} wins on priority: every clean {kind} is the same patch."
    counted = sum(suite.counted for suite in evidence.suites) if evidence else 0
    if evidence is None or not counted:
        why = ": no new test that fails on the base tells them apart" if evidence else ""
        return f"{winner.label} wins on priority among {count(len(contenders), kind)}{why}."
    votes = evidence.votes(winner.id)
    runner_up = max(evidence.votes(name) for name in evidence.contenders if name != winner.id)
    tally = f"it passes {votes} of {count(counted, 'new test suite')}"
    if votes == runner_up:
        return f"{winner.label} wins a tie on priority: {tally}, as does a rival."
    return f"{winner.label} wins on evidence: {tally}, and no rival passes more than {runner_up}."
