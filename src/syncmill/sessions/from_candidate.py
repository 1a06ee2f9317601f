"""Sessions on a candidate's files. Their workspace is a trial, so what is done there becomes a new candidate."""

from msgspec.structs import replace

from syncmill.engine.progress import Progress
from syncmill.model import Call, Candidate, Run
from syncmill.runs.find import gate_of
from syncmill.runs.own_edits import agents_candidate, candidate_named, collect_edits
from syncmill.runs.regate import gate_again
from syncmill.runs.trying import prepare, release, require_harmless, visiting
from syncmill.sessions.launch import interactive_agent, is_running, session_in, start_agent
from syncmill.sessions.reopening import call_to_reopen
from syncmill.sessions.session import Closed, Session, Sessions, holding
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import tmux
from syncmill.system.problem import Problem
from syncmill.workspaces.location import conversation_directory
from syncmill.workspaces.provider import WorkspaceProvider
from syncmill.workspaces.trials import Trial, Trials


def open_from(
    project: Project, candidate: Candidate, agent_name: str | None, progress: Progress, *, allow_risky: bool
) -> Session:
    """Start a candidate's agent on its files and in its conversation, or go back to the session that has them."""
    tmux.require_installed()
    last_turn = agents_candidate(project, candidate)
    agent = interactive_agent(project, agent_name or last_turn.agent, progress)
    if earlier := _already_open(project, candidate, agent.name):
        return start_again(project, earlier, progress)
    if not allow_risky:
        require_harmless(candidate, f"the screen of {agent.name}")
    call = call_to_reopen(project, agent, last_turn)
    conversation = call.conversation if isinstance(call, Call) else None
    if conversation is None:
        progress.say(f"{call}, so {agent.name} starts afresh on the files of {candidate.id}")
    elif (latest := project.run_store.last_call_in(conversation.session)).run != candidate.run:
        progress.say(f"The conversation went on in run {latest.run}, but the files are those of {candidate.id}.")

    run = project.run_store.find(candidate.run)
    store = Store(project)
    session_id = Sessions(project.database).unused_id()
    with store.in_use(), holding(project, session_id) as job:
        workspaces = WorkspaceProvider(project, store, run.id, run.head, run.gate, job)
        with workspaces.lease(conversation.workspace if conversation else None) as workspace:
            if conversation:
                # A CLI finds a conversation only from the directory where it began.
                if workspace.number != conversation.workspace:
                    raise _in_use(project, candidate, conversation.workspace)
                workspace.move_to(conversation_directory(project, conversation))
            prepare(workspaces, workspace, candidate, progress)
            session = replace(
                session_in(project, session_id, agent, workspace, candidate.commit, run.head),
                candidate=candidate.id,
                conversation=conversation.session if conversation else None,
                model=call.model if isinstance(call, Call) else None,
            )
            # Only the session's row keeps the pool from putting other files where the trial looks.
            with project.database.transaction(durable=True):
                Sessions(project.database).save(session)
                _add_trial(project, session, is_ready=True)
            return start_agent(project, session, agent, workspaces.dependencies.environment(workspace, {}), workspace)


def _already_open(project: Project, candidate: Candidate, agent: str) -> Session | None:
    for trial in Trials(project).all(candidate.run):
        session = Sessions(project.database).get(trial.session or "")
        if session and session.agent == agent and candidate.id in (trial.opened, trial.holds):
            return session
    return None


def _in_use(project: Project, candidate: Candidate, workspace: int) -> Problem:
    cause = f"the conversation of {candidate.id} opens only in the workspace where it began"
    for session in Sessions(project.database).of(project, "isolated"):
        if session.workspace == workspace:
            return Problem(
                f"{cause}, which session {session.id} has", f"`syncmill session close {session.id}` frees it."
            )
    hint = f"Wait for that run, or use `syncmill open {candidate.id}` for the files alone."
    return Problem(f"{cause}, which a run is using", hint)


def _add_trial(project: Project, session: Session, *, is_ready: bool) -> Trial:
    assert session.candidate
    trials = Trials(project)
    with project.database.transaction(durable=True):
        trial = trials.add(candidate_named(project, session.candidate))
        home = str(session.workspace_home)
        return trials.change(
            trial, home=home, directory=session.directory, session=session.id, is_kept=True, is_ready=is_ready
        )


def start_again(project: Project, session: Session, progress: Progress) -> Session:
    """Start a session's agent in its conversation, unless it runs. A workspace that is gone is made again."""
    with holding(project, session.id):
        if is_running(session):
            return session
        agent = interactive_agent(project, session.agent, progress)
        # It has no trial if its closing was cut short.
        trial = Trials(project).of_session(session.id) or _add_trial(project, session, is_ready=False)
        with visiting(project, trial, progress) as visit:
            environment = visit.workspaces.dependencies.environment(visit.workspace, {})
            progress.say(f"{agent.name} had ended, so it starts again in the same workspace.")
            return start_agent(project, session, agent, environment, visit.workspace)


def checkpoint(project: Project, session: Session, progress: Progress) -> Run:
    """Save a session's edits as a candidate, give that to the gate, and return its run."""
    trial = Trials(project).of_session(session.id)
    if trial:
        collect_edits(project, trial.run)
        trial = Trials(project).get(trial.id)
    if trial is None or trial.holds == trial.opened:
        raise Problem(f"session {session.id} has no new edits", f"Its files are in {session.directory}")
    run = project.run_store.find(trial.run)
    if not gate_of(project, run):
        return run
    return gate_again(project, run, [candidate_named(project, trial.holds)], progress)


def close(project: Project, session: Session) -> Closed:
    """Save the edits of a session whose agent has ended, and remove its workspace. The caller holds the session."""
    run = None
    rescued = None
    if trial := Trials(project).of_session(session.id):
        trial, rescued = release(project, trial)
        if trial.holds != trial.opened:
            run = project.run_store.find(trial.run)
    Sessions(project.database).delete(session)
    return Closed(session, run, rescued)
