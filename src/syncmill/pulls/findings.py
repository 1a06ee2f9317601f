"""What reviews have confirmed on the way to a result, and what has become of each finding."""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from syncmill.model.findings import Finding
from syncmill.model.pulls import Fate, ProvenFinding
from syncmill.pulls.turns import Turn
from syncmill.runs.earlier_turns import lineage
from syncmill.state.project import Project


def proven_findings(
    project: Project, turns: Sequence[Turn], passing: Collection[str], screen: Callable[[str], str]
) -> list[ProvenFinding]:
    """List the findings against a result and its earlier versions. Of two about one fault, the later one holds.

    `turns` are oldest first, and `passing` names the tests that pass on the files to push.
    """
    run, result = turns[-1]
    versions = {result.id, *(turn.request.follows for turn in lineage(project, run)), *run.carries}

    def proven(finding: Finding, version: str, fate: Fate) -> ProvenFinding:
        test = next(iter(finding.failing), finding.test or "")
        told = ProvenFinding(screen(finding.place), screen(finding.summary), screen(test), finding.agent, fate)
        return told if version == result.id else as_of_later_result(told, passing)

    found = []
    for reviewing in reversed(project.run_store.reviews()):
        if (review := reviewing.review) and (version := review.change.candidate) and version in versions:
            found += [proven(finding, version, "open") for finding in review.confirmed]
    for earlier, candidate in turns:
        for vote in earlier.votes:
            # Outside a fix, a test that it passes is about a rival's fault.
            if candidate.id in vote.failures:
                found.append(proven(vote.finding, candidate.id, "open"))
            elif candidate.id in vote.passed_by and earlier.strategy == "fix":
                found.append(proven(vote.finding, candidate.id, "fixed"))
    return found


def as_of_later_result(finding: ProvenFinding, passing: Collection[str]) -> ProvenFinding:
    """Say what is known of a finding once the work has changed again: only what its test says now."""
    return replace(finding, fate="fixed" if finding.test in passing else "unknown")
