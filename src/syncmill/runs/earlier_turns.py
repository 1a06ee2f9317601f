"""What was asked and said on the way to a candidate, for an agent whose conversation does not hold it."""

from syncmill.agents.driver import Prompt
from syncmill.engine.briefing import quoted_feedback
from syncmill.engine.issues import quoted_issue
from syncmill.model import Call, Candidate, Run
from syncmill.runs.conversation import HISTORY_DEPTH
from syncmill.state.project import Project


def last_call_of(project: Project, candidate: Candidate) -> Call | None:
    calls = reversed(project.run_store.calls(candidate.run))
    return next((call for call in calls if call.candidate == candidate.id), None)


def lineage(project: Project, run: Run) -> list[Run]:
    """List a run and then those that it follows up, back to the first that is still stored."""
    runs = [run]
    while runs[-1].parent and (parent := project.run_store.get(runs[-1].parent)):
        runs.append(parent)
    return runs


def exchanges_up_to(project: Project, candidate: Candidate) -> list[tuple[Prompt, str]]:
    """List the requests and replies that led to a candidate, oldest first. The first task is never left out."""
    exchanges: list[tuple[Prompt, str]] = []
    followed: str | None = candidate.id
    for run in lineage(project, project.run_store.find(candidate.run)):
        exchanges.insert(0, (_what_the_user_said(project, run), _reply(project, run, followed or run.winner)))
        followed = run.request.follows
    return [exchanges[0], *exchanges[1:][1 - HISTORY_DEPTH :]]


def _what_the_user_said(project: Project, run: Run) -> Prompt:
    messages = [message.text for message in project.run_store.messages(run.id)]
    quoted = [*quoted_issue(run.request.issue), *quoted_feedback(run.request.feedback)]
    return [run.prompt, *quoted, *messages, *(answer.text for answer in run.answers)]


def _reply(project: Project, run: Run, candidate_id: str | None) -> str:
    """Return the last that a candidate's agent said, with any question that it put by its tool."""
    calls = [call for call in project.run_store.calls(run.id) if call.candidate and call.candidate == candidate_id]
    return "\n\n".join(filter(None, (calls[-1].reply, calls[-1].question))) if calls else ""
