"""The forms that have a change reviewed, and its confirmed findings fixed."""

from collections.abc import Sequence
from typing import Any

from syncmill.api.fixing import DEFAULT_ROUNDS, MOST_ROUNDS, FixFindings
from syncmill.api.reviews import ReviewChange
from syncmill.model import RunRequest
from syncmill.system.text import count, one_line
from syncmill.tui import fields
from syncmill.tui.fields import Answers, Field
from syncmill.tui.form import Form
from syncmill.tui.host import Host
from syncmill.tui.run_forms import COST_LIMIT, candidate_choices, excerpt
from syncmill.tui.run_text import result_of
from syncmill.tui.submission import Submission
from syncmill.views.runs import RunView

_REVIEWERS = fields.words("Reviewers", "Every agent but the author")
_FOCUS = fields.optional_line("Focus", "What to look at most")
_BASE = fields.optional_line("Base", "For your files: a branch, in place of the last commit")
_FIXER = fields.optional_line("Agent", "The author, or else your lineup")
_ROUNDS = fields.whole_number("Rounds", f"{DEFAULT_ROUNDS}; each fix but the last is reviewed", MOST_ROUNDS)


def review_form(shell: Host, run: RunView | None, chosen: str | None) -> Form:
    """Make the form that has a candidate of this run reviewed, or the user's own changes."""
    offered = [] if run is None or run.review else [made for made in run.candidates if made.files]
    offered = [made for made in offered if made.status != "running"]
    choices = [*candidate_choices(offered), ("", "Your uncommitted changes")]
    preferred = chosen or (run.winner if run and run.state == "pending" else None)
    subject = fields.choice("Change", choices, preferred if preferred and preferred in dict(choices) else "")

    def start(answers: Answers) -> Submission[Any]:
        request = RunRequest(
            answers[_FOCUS] or "", agents=answers[_REVIEWERS], base=answers[_BASE], max_cost=answers[COST_LIMIT]
        )
        return Submission(ReviewChange(request, answers[subject]), detached=True, started=shell.show_run)

    shown: Sequence[Field[Any]] = (subject, _REVIEWERS, _FOCUS, _BASE, COST_LIMIT)
    return Form("Review", start, *shown, verb="Review", about="A finding is confirmed only if its test fails.")


def fix_form(shell: Host, run: RunView, chosen: str | None) -> Form | None:
    """Make the form that fixes a review's findings, or those of a candidate. Return None if none is confirmed."""
    name = run.id if run.review else chosen or result_of(run)
    faults = [finding for finding in run.findings if finding.confirmed] if run.review else run.faults_of(name)
    if not faults:
        return None

    def start(answers: Answers) -> Submission[Any]:
        request = RunRequest(max_cost=answers[COST_LIMIT])
        action = FixFindings(request, name, rounds=answers[_ROUNDS] or DEFAULT_ROUNDS, fixer=answers[_FIXER])
        return Submission(action, detached=True, started=shell.show_run)

    about = [excerpt(run.prompt), *(one_line(f"{finding.place}: {finding.summary}", 140) for finding in faults)]
    title = f"Fix {count(len(faults), 'confirmed finding')}"
    return Form(title, start, _FIXER, _ROUNDS, COST_LIMIT, verb="Fix", about="\n".join(about))
