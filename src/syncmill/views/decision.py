"""What a run's document says about the choice of its winner, in words that every face shows."""

from collections.abc import Iterator

from syncmill.model import Candidate, Run
from syncmill.system.text import count, name_some, one_line
from syncmill.views.runs import Document


def matrix_rows(run: Document) -> list[list[str]]:
    """Who passes whose new tests, with the header first. Empty if there are none."""
    if not (evidence := run["evidence"]) or not evidence["suites"]:
        return []
    contenders = evidence["contenders"]
    rows = [
        [
            f"{suite['author']} ({name_some(suite['files'], 2)})",
            *(("pass" if name in suite["passed_by"] else "fail") if suite["counted"] else "-" for name in contenders),
            "" if suite["counted"] else f"no vote: {suite['why_not_counted']}",
        ]
        for suite in evidence["suites"]
    ]
    votes = ["votes", *(str(evidence["votes"][name]) for name in contenders), ""]
    return [["NEW TESTS OF", *contenders, ""], *rows, votes]


def remarks(run: Document) -> Iterator[str]:
    """What went wrong with whom, and whatever else is to be known before an apply."""
    yield from gate_remarks(run)
    for each in run["candidates"]:
        label = f"{each['id']} {each['agent']}"
        if each["failure"] or each["doubts"] or each["verdict"] == "failed":
            yield f"{label}: {one_line(each['outcome'], 600)}"
        elif each["duplicate_of"]:
            yield f"{label}: the same patch as {each['duplicate_of']}"
        if each["new_dependencies"] and each["id"] == run["winner"]:
            yield f"{label}: it changes the dependencies, so install them after you apply"
        if each["left_out"] and each["id"] == run["winner"]:
            yield f"{label}: left out, as ignored files: {name_some(each['left_out'], 8)}"
    for notice in run["notices"]:
        yield f"Notice: {notice}"
    if difficulty := run["difficulty"]:
        effect = "" if difficulty["applied"] else "; only observed"
        yield f"Difficulty: {difficulty['tier']} ({difficulty['because']}{effect})"


def gate_remarks(run: Document) -> Iterator[str]:
    """Say what failed before any change, and which commands are known only by their exit code."""
    for check in run["baseline"]:
        if check["failing"]:
            failing = check["failing"]
            yield f"Before any change, {count(len(failing), 'test')} failed: {one_line(name_some(failing, 4), 400)}."
        elif not check["passed"]:
            yield f"Before any change, `{check['command']}` failed ({check['summary']})."
    checks = [*run["baseline"], *(check for candidate in run["candidates"] for check in candidate["checks"])]
    reporting = {check["command"] for check in checks if check["tests"]}
    ran = {check["command"] for check in checks if check["ending"] == "exited"}
    if unread := [f"`{command}`" for command in run["gate"] if command in ran - reporting]:
        yield f"No per-test results from {', '.join(unread)}: the exit code decides."


def disagreement_lines(run: Document) -> list[str]:
    """Show the test on which passing candidates differ, and what each of them does."""
    found = run["evidence"] and run["evidence"]["disagreement"]
    if not found or run["decided_by"] == "user":
        return []
    labels = {candidate["id"]: f"{candidate['id']} {candidate['agent']}" for candidate in run["candidates"]}
    lines = [f"The task may be ambiguous: passing candidates disagree on {found['test']}, from {found['author']}."]
    lines += [f"    {line[:200]}".rstrip() for line in found["source"].splitlines()]
    lines += [f"  {labels[name]} passes it" for name in found["passed_by"]]
    lines += [f"  {labels[name]} fails it: {message}" for name, message in found["failures"].items()]
    other_side = found["passed_by"] if run["winner"] in found["failures"] else list(found["failures"])
    lines.append(f"If the other reading is the one you meant: syncmill select {other_side[0]}")
    return lines


def doubts_at_apply(run: Run, candidate: Candidate, *, is_tested: bool) -> list[str]:
    """Repeat whatever speaks against a candidate, for a user who may not have read the run's output."""
    doubts = []
    if candidate.doubts or not candidate.eligible:
        doubts.append(f"{candidate.label}: {one_line(candidate.outcome, 600)}")
    if candidate.id == run.winner and run.decided_by != "user":
        if run.decided_by == "tie_break":
            doubts.append(run.reason)
        if found := run.evidence and run.evidence.disagreement:
            doubts.append(f"Passing candidates disagree on {found.test}; `syncmill compare {run.id}` shows how.")
    if not is_tested and candidate.checks:
        doubts.append("The merged files were never tested: they differ from those that the gate saw. Run your tests.")
    elif not is_tested and run.gate:
        doubts.append("These files were never tested: the gate did not run on this result.")
    return doubts


def judges_reasons(run: Document) -> str:
    if not (judgement := run["judgement"]) or not judgement["winner"]:
        return ""
    labels = ", ".join(f"{label} is {candidate}" for label, candidate in judgement["labels"].items())
    return f"The judge, {judgement['agent']} ({labels}): {one_line(judgement['reasons'], 1200)}"
