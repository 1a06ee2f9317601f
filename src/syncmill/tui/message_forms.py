"""The forms that write to a run's agents: while they work, as an answer, as a follow-up, or to hand the work over."""

from collections.abc import Sequence
from typing import Any

from syncmill.api.runs import ContinueRun, ResumeRun
from syncmill.api.say import Say
from syncmill.model import RunRequest
from syncmill.runs.comments import with_comments
from syncmill.system.text import count, one_line
from syncmill.tui import fields
from syncmill.tui.fields import Answers, Field
from syncmill.tui.form import Form
from syncmill.tui.host import Host
from syncmill.tui.review import Review
from syncmill.tui.run_forms import ATTACH, EFFORT, MODEL, WAIT, candidate_field, excerpt
from syncmill.tui.run_text import rest_in_words
from syncmill.tui.submission import Submission
from syncmill.views.agents import AgentView, agent_state
from syncmill.views.messages import Said
from syncmill.views.runs import RunView

_FORK = fields.flag("Fork", "Leave the earlier run as it is")
_EDIT = fields.flag("Edit", "Let it change files now")
_IF_ENDED = "Your text is kept. If the run has ended, Esc and then c makes it a follow-up."


def _draft_name(run: RunView) -> str:
    """Name the text that these forms share, so that a message which came too late is there for a follow-up."""
    return f"message to {run.id}"


def say_form(run: RunView, chosen: str | None) -> Form:
    text = fields.required_prompt("Message", "It keeps its edits, and goes on with this in mind")
    working = [(made.id, f"Only {made.id} {made.agent}") for made in run.candidates if made.status == "running"]
    initial = chosen if chosen and chosen in dict(working) else ""
    whom = fields.choice("To", [("", "Every agent of the run"), *working], initial)
    shown: list[Field[Any]] = [text, whom] if len(run.candidates) > 1 else [text]

    def send(answers: Answers) -> Submission[Any]:
        sent = [Said("Sent. The run's details show who has heard it.")]
        return Submission(Say(answers[text], answers[whom] or run.id), tell=lambda _: sent)

    title = f"Tell run {run.id} while it works"
    return Form(title, send, *shown, verb="Send", about=excerpt(run.prompt), draft=_draft_name(run), advice=_IF_ENDED)


def follow_up_form(shell: Host, run: RunView, chosen: str | None, successors: Sequence[AgentView] = ()) -> Form:
    """Make the form for an answer or a follow-up, which takes the candidate's comments along.

    With `successors`, one of them takes the work over.
    """
    commented = [made.id for made in run.candidates if shell.reviews[made.id].texts]
    if chosen is None and commented:
        chosen = commented[0]
    review = shell.reviews[chosen] if chosen else Review()
    comments = review.comments
    is_answer = bool(run.question) and chosen in (None, run.asker)

    prompt: Field[Any] = fields.required_prompt("Prompt", "What to change or add")
    if is_answer:
        prompt = fields.required_prompt("Answer")
    if comments or successors:
        prompt = fields.optional_prompt("Prompt", "Anything more. It may stay empty")
    agent = _successor_field(run, chosen, successors)
    candidate = candidate_field(run, chosen or run.asker)
    shown: list[Field[Any]] = [agent, prompt] if successors else [prompt]
    if run.candidates and not comments:
        shown.append(candidate)
    shown += [MODEL, EFFORT, ATTACH, _FORK, WAIT]
    if run.strategy == "ask":
        shown.append(_EDIT)

    def started(job: str) -> object:
        review.forget(comments)
        return shell.show_run(job)

    def send(answers: Answers) -> Submission[Any]:
        successor = answers[agent]
        request = RunRequest(
            with_comments(answers[prompt] or "", comments),
            agents=(successor,) if successor else (),
            model=answers[MODEL],
            effort=answers[EFFORT],
            attachments=answers[ATTACH],
            fork=answers[_FORK],
            wait=answers[WAIT],
        )
        action = ContinueRun(request, run.id, chosen if comments else answers[candidate], edit=answers[_EDIT])
        return Submission(action, detached=True, started=started)

    title = f"Follow up on run {run.id}"
    about = [run.question] if run.question else []
    if is_answer:
        title = f"Answer run {run.id}"
    if successors:
        title = f"Hand run {run.id} over"
    if comments:
        about.append(f"With your {count(len(comments), 'comment')} on {chosen}:")
        about += [one_line(f"{comment.file}:{comment.line} {comment.text}", 70) for comment in comments]
    return Form(title, send, *shown, verb="Send", about="\n".join(about), draft=_draft_name(run))


def _successor_field(run: RunView, chosen: str | None, agents: Sequence[AgentView]) -> Field[str | None]:
    """Offer the agents, with those first that are ready and have not had this work."""
    had_it = {made.agent for made in run.candidates if made.id == (chosen or run.winner) or made.cut_off}
    ranked = sorted(agents, key=lambda agent: (agent.id in had_it, bool(agent.rest), not agent.in_lineup))
    return fields.choice("Agent", [(agent.id, f"{agent.id}: {agent.rest or agent_state(agent)}") for agent in ranked])


def resume_form(shell: Host, run: RunView) -> Form:
    wait = fields.flag(WAIT.label, WAIT.hint, is_on=run.rests_until is not None)

    def resume(answers: Answers) -> Submission[Any]:
        return Submission(ResumeRun(run.id, wait=answers[wait]), detached=True, started=shell.show_run)

    about = f"{excerpt(run.prompt)}\n{rest_in_words(run)}"
    return Form(f"Go on with run {run.id}", resume, wait, verb="Go on", about=about)
