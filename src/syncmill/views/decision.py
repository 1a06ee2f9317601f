"""The choice of a run's winner in words, the same for the commands, the terminal UI and the page."""

from collections.abc import Iterator

from msgspec.structs import replace

from syncmill.model import Candidate, Run
from syncmill.system.text import count, name_some, one_line
from syncmill.views.candidates import CandidateView
from syncmill.views.evidence import SuiteView
from syncmill.views.left_out import left_out_in_words
from syncmill.views.runs import RunView

_RISKS_SHOWN = 20


def matrix_rows(run: RunView) -> list[list[str]]:
    """Tabulate who passes whose new tests, with the header first. Empty if there are no new tests."""
    evidence = run.evidence
    if not evidence or not evidence.suites:
        return []
    rows = [["NEW TESTS OF", *evidence.contenders, ""]]
    for suite in evidence.suites:
        title = f"{suite.author} ({name_some(suite.files, 2)})"
        results = [_matrix_cell(suite, contender) for contender in evidence.contenders]
        remark = "" if suite.counted else f"no vote: {suite.why_not_counted}"
        rows.append([title, *results, remark])
    votes = [str(evidence.votes[contender]) for contender in evidence.contenders]
    rows.append(["votes", *votes, ""])
    return rows


def _matrix_cell(suite: SuiteView, contender: str) -> str:
    if not suite.counted:
        return "-"
    return "pass" if contender in suite.passed_by else "fail"


def remarks(run: RunView) -> Iterator[str]:
    """Say what went wrong with whom, and whatever else is to be known before an apply."""
    yield from gate_remarks(run)
    for candidate in run.candidates:
        yield from _candidate_remarks(candidate, is_winner=candidate.id == run.winner)
    for notice in run.notices:
        yield f"Notice: {notice}"
    if run.difficulty:
        effect = "" if run.difficulty.applied else "; only observed"
        yield f"Difficulty: {run.difficulty.tier} ({run.difficulty.because}{effect})"


def _candidate_remarks(candidate: CandidateView, *, is_winner: bool) -> Iterator[str]:
    label = f"{candidate.id} {candidate.agent}"
    if candidate.failure or candidate.doubts or candidate.verdict == "failed":
        yield f"{label}: {one_line(candidate.outcome, 600)}"
    elif candidate.duplicate_of:
        yield f"{label}: the same patch as {candidate.duplicate_of}"
    for risk in candidate.risky[:_RISKS_SHOWN]:
        yield f"  {name_some([risk.path])}: {risk.why}"
    if is_winner and candidate.new_dependencies:
        yield f"{label}: it changes the dependencies, so install them after you apply"
    if candidate.left_out:
        yield f"{label}: {left_out_in_words(candidate.left_out, candidate.left_out_kept)}"


def gate_remarks(run: RunView) -> Iterator[str]:
    """Say what failed before any change, and which commands are known only by their exit code."""
    if any(check.cached for check in run.baseline):
        yield "Before any change, the gate passed: that is reused from an earlier run."
    for check in run.baseline:
        if check.failing:
            names = one_line(name_some(check.failing, 4), 400)
            yield f"Before any change, {count(len(check.failing), 'test')} failed: {names}."
        elif not check.passed:
            yield f"Before any change, `{check.command}` failed ({check.summary})."

    checks = list(run.baseline)
    for candidate in run.candidates:
        checks += candidate.checks
    reporting = {check.command for check in checks if check.tests}
    ran = {check.command for check in checks if check.ending == "exited"}
    without_report = [f"`{command}`" for command in run.gate if command in ran - reporting]
    if without_report:
        yield f"No per-test results from {', '.join(without_report)}: the exit code decides."


def disagreement_lines(run: RunView) -> list[str]:
    """Show the test on which passing candidates differ, and what each of them does."""
    found = run.evidence.disagreement if run.evidence else None
    if not found or run.decided_by == "user":
        return []
    labels = {candidate.id: f"{candidate.id} {candidate.agent}" for candidate in run.candidates}
    lines = [f"The task may be ambiguous: passing candidates disagree on {found.test}, from {found.author}."]
    lines += [f"    {line[:200]}".rstrip() for line in found.source.splitlines()]
    lines += [f"  {labels[name]} passes it" for name in found.passed_by]
    lines += [f"  {labels[name]} fails it: {message}" for name, message in found.failures.items()]
    other_side = found.passed_by if run.winner in found.failures else tuple(found.failures)
    lines.append(f"If the other reading is the one you meant: syncmill select {other_side[0]}")
    return lines


def doubts_at_apply(run: Run, candidate: Candidate, *, is_tested: bool) -> list[str]:
    """Repeat whatever speaks against a candidate, for a user who may not have read the run's output."""
    doubts = []
    # The user has just agreed to its risky files.
    candidate = replace(candidate, risky=())
    if candidate.doubts or not candidate.eligible:
        doubts.append(f"{candidate.label}: {one_line(candidate.outcome, 600)}")
    if candidate.id == run.winner and run.decided_by != "user":
        if run.decided_by == "tie_break":
            doubts.append(run.reason)
        if run.evidence and run.evidence.disagreement:
            test = run.evidence.disagreement.test
            doubts.append(f"Passing candidates disagree on {test}; `syncmill compare {run.id}` shows how.")
    if not is_tested and candidate.checks:
        doubts.append("The merged files were never tested: they differ from those that the gate saw. Run your tests.")
    elif not is_tested and run.gate:
        doubts.append("These files were never tested: the gate did not run on this result.")
    return doubts


def judges_reasons(run: RunView) -> str:
    """Quote the judge in a line. Empty if no judge chose a winner."""
    judgement = run.judgement
    if not judgement or not judgement.winner:
        return ""
    labels = ", ".join(f"{label} is {candidate}" for label, candidate in judgement.labels.items())
    return f"The judge, {judgement.agent} ({labels}): {one_line(judgement.reasons, 1200)}"
