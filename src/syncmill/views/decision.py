"""What a run's document says about the choice of its winner, in words that every face shows."""

from collections.abc import Iterator

from syncmill.system.text import name_some, one_line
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
            "" if suite["counted"] else "no vote: not shown to fail on the base",
        ]
        for suite in evidence["suites"]
    ]
    votes = ["votes", *(str(evidence["votes"][name]) for name in contenders), ""]
    return [["NEW TESTS OF", *contenders, ""], *rows, votes]


def remarks(run: Document) -> Iterator[str]:
    """What went wrong with whom, and whatever else is to be known before an apply."""
    for check in run["baseline"]:
        if not check["passed"]:
            yield f"Before any change, `{check['command']}` failed ({check['summary']})."
    for each in run["candidates"]:
        label = f"{each['id']} {each['agent']}"
        if each["failure"] or each["weakening"] or each["verdict"] in ("failed", "edits_tests"):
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


def judges_reasons(run: Document) -> str:
    if not (judgement := run["judgement"]) or not judgement["winner"]:
        return ""
    labels = ", ".join(f"{label} is {candidate}" for label, candidate in judgement["labels"].items())
    return f"The judge, {judgement['agent']} ({labels}): {one_line(judgement['reasons'], 1200)}"
