"""What the three forges do alike."""

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager

from syncmill.forges.api import when_missing
from syncmill.forges.records import Check, LineComment
from syncmill.forges.remotes import Remote
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def finding(what: str, remote: Remote) -> AbstractContextManager[None]:
    """Turn a forge's "not found" into a line that names what is missing, such as `issue 7`."""
    return when_missing(
        f"{one_line(remote.web_url)} has no {what}",
        "Check the number, and that your account can see the repository.",
    )


def finding_repository(remote: Remote) -> AbstractContextManager[None]:
    return when_missing(
        f"{one_line(remote.web_url)} does not exist, or is hidden from your account",
        f"Check `git remote get-url {one_line(remote.name)}`, and which account you are logged in with.",
    )


def not_an_issue(number: int) -> Problem:
    return Problem(
        f"#{number} is a pull request, not an issue",
        f"Give an issue's number. `syncmill review --pr {number}` reviews the pull request.",
    )


def without_draft_prefix(title: str, prefix: re.Pattern[str]) -> str:
    found = prefix.match(title)
    return title[found.end() :].lstrip() if found else title


def lines_in(patch: str) -> dict[int, int | None]:
    """Map each line of the new file that a patch shows to its line in the old file, or to None if it is added."""
    lines: dict[int, int | None] = {}
    old = new = 0
    for line in patch.split("\n"):
        if hunk := re.match(r"@@ -(\d+)(?:,\d+)? \+(\d+)", line):
            old, new = int(hunk[1]), int(hunk[2])
        elif new and line.startswith(("+", " ")):
            lines[new] = None if line[0] == "+" else old
            new += 1
        if line.startswith(("-", " ")):
            old += 1
    return lines


def with_aggregate(jobs: Sequence[Check], whole: Check) -> list[Check]:
    """Add a pipeline or a workflow to its jobs if they do not show that it has failed or has more to do."""
    is_news = whole.state in ("pending", "failed") and all(job.state != whole.state for job in jobs)
    return [*jobs, whole] if is_news else list(jobs)


def with_comments_appended(summary: str, comments: Sequence[LineComment]) -> str:
    """Add to a review's summary the comments that could not go on their lines."""
    paragraphs = [summary]
    for comment in comments:
        path = one_line(comment.path).replace("`", "'")
        paragraphs.append(f"`{path}`, line {comment.line}:\n\n{comment.body}")
    return "\n\n---\n\n".join(paragraphs)


def git_settings_as_variables(settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return variables that give git some settings, after any that the user gives it in that way.

    Unlike `-c`, they do not show in the list of processes.
    """
    given = os.environ.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings, first):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
    return variables
