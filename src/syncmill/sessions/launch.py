"""Starting and stopping an agent's interactive screen. A CLI has no sandbox there: a person answers its prompts."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent, session_markers
from syncmill.config.schema import Settings
from syncmill.config.sensitive import AGENT_PREFIX
from syncmill.engine.lineup import default_team, find_agent, not_installed, wanted_agents
from syncmill.engine.progress import Progress
from syncmill.sessions.confinement import confine
from syncmill.sessions.reopening import resume_arguments
from syncmill.sessions.session import MARK_PREFIX, Session, Sessions
from syncmill.state.project import Project, session_pointer
from syncmill.system import files, process, tmux
from syncmill.system.itself import OWN_COMMAND
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.trust.approval import require_approval
from syncmill.workspaces.location import place_of
from syncmill.workspaces.workspace import Workspace

_HELP_SECONDS = 20


def interactive_agent(project: Project, name: str | None, progress: Progress) -> Agent:
    """Find the agent for a session, see that the user has approved it, and say if its program is not built in."""
    agent = _find(project.settings, name)
    require_approval(project, [AGENT_PREFIX + agent.name])
    if agent.program_notice:
        progress.say(agent.program_notice)
    return agent


def _find(settings: Settings, name: str | None) -> Agent:
    """Find the agent for a session, by default the first of the lineup. One that is disabled for runs may be named."""
    if name is None:
        lineup = wanted_agents(settings, default_team(settings))
        usable = [agent for agent in lineup if agent.path and agent.driver.has_screen]
        if not usable:
            raise Problem("no agent with an interactive screen is installed", "`syncmill agents` lists the agents.")
        return usable[0]
    agent = find_agent(settings, name)
    if not agent.driver.has_screen:
        raise Problem(f"{name} is an ACP server, which has no screen", "Add its interactive `command` as an agent.")
    if not agent.path:
        raise not_installed(agent)
    return agent


def memory_commands(project: Project) -> dict[str, str]:
    """The commands that search and add to the project's memory. They name it, so they work from any directory."""
    if project.settings.memory.backend == "none":
        return {}
    program = ["syncmill"] if _is_on_path_everywhere(project) else OWN_COMMAND
    root = str(project.checkout.root)
    return {verb: shlex.join([*program, "memory", verb, "--repo", root]) for verb in ("search", "add")}


def _is_on_path_everywhere(project: Project) -> bool:
    """Whether the bare word `syncmill` starts this very program, even in a workspace."""
    found = shutil.which("syncmill")
    if not found:
        return False
    # A workspace has its own copy of an environment that is active, or that lies in the checkout.
    if os.environ.get("VIRTUAL_ENV") or Path(found).is_relative_to(project.checkout.root):
        return False
    return Path(found).resolve() == Path(sys.executable).with_name("syncmill").resolve()


def memory_advice(project: Project) -> str:
    """The text that tells the user how the agent can reach the memory. It is empty if the memory is off."""
    commands = memory_commands(project)
    if not commands:
        return ""
    return (
        "The agent shares this project's memory with your runs through two commands, which you can paste to it:\n"
        f'  {commands["search"]} "WORDS"\n'
        f'  {commands["add"]} "A FACT WORTH KEEPING"\n'
    )


def _command(agent: Agent, session: Session, environment: Mapping[str, str]) -> list[str]:
    """The command that opens an agent's interactive screen."""
    flags = _known_screen_flags(agent, environment)
    resume = resume_arguments(agent, session.conversation) if session.conversation else ()
    settings = replace(agent.settings, model=session.model) if session.model else agent.settings
    return [*agent.command, *resume, *flags, *agent.driver.screen_arguments(settings)]


def _known_screen_flags(agent: Agent, environment: Mapping[str, str]) -> list[str]:
    """The driver's `screen_flags` that the installed version lists in its help.

    A program that the repository chose is not asked, since that would run it outside its sandbox.
    """
    if agent.is_from_repository or not agent.driver.screen_flags:
        return []
    with files.scratch_directory() as scratch:
        log = scratch / "help"
        log.touch()
        # A wrapper may ignore the flag and set to work, so it is kept away from the user's files.
        command = process.Command([*agent.command, "--help"], scratch, environment)
        run_interruptibly(process.run(command, process.Limits(_HELP_SECONDS), log))
        help_text = log.read_text("utf-8", "replace")
    return [flag for flag in agent.driver.screen_flags if flag in help_text]


def _variables(agent: Agent, environment: Mapping[str, str]) -> dict[str, str]:
    """The screen's environment: the caller's, without what marks another agent's session or one of ours."""
    withheld = {*session_markers(), "SYNCMILL_REPO_ROOT", *agent.settings.unset_env}
    variables = {}
    for name, value in environment.items():
        if name not in withheld and not name.startswith(MARK_PREFIX):
            variables[name] = value
    variables["SYNCMILL_HOME"] = state_directory()
    return variables


def session_in(
    project: Project, session_id: str, agent: Agent, workspace: Workspace, base: str, head: str | None
) -> Session:
    """Make the record of a new session in a workspace that holds the files of `base`."""
    return Session(
        id=session_id,
        project=project.id,
        agent=agent.name,
        name=tmux.session_name(project.settings.monitor.session_prefix, agent.name, session_id),
        directory=str(workspace.directory),
        created=time.time(),
        workspace=workspace.number,
        base=base,
        head=head,
        home=str(workspace.home),
    )


def start_agent(
    project: Project, session: Session, agent: Agent, environment: Mapping[str, str], workspace: Workspace | None = None
) -> Session:
    """Open the agent's screen in tmux, and return the session as it was saved.

    The caller holds the session, and has seen that its agent does not run.
    """
    variables = _variables(agent, environment)
    argv = _command(agent, session, variables)
    advice = memory_advice(project)
    policy, variables = confine(project, agent, workspace, variables)
    if policy.backend:
        from syncmill.system.sandbox.terminal import confined_command

        argv = confined_command(policy, argv, project.directory / "sessions")
        advice = ""  # the sandbox hides the memory
    sessions = Sessions(project.database)
    before = session
    # Until the socket is known, a process that finds this one killed looks in its own server.
    session = sessions.save(replace(session, socket=None))
    if session.kind == "isolated":
        variables[session.mark] = "1"
        pointer = session_pointer(place_of(session.workspace_home, Path(session.directory)))
        files.private_directory(pointer.parent)
        files.replace(pointer, os.fsencode(project.checkout.root))
    pane = tmux.Pane(agent.name, argv, advice)
    socket = session.tmux.open(session.name, [pane], Path(session.directory), variables, keep_failed=True)
    if before.socket not in (None, socket):
        before.tmux.close(session.name)
    return sessions.save(replace(session, socket=socket))


def is_running(session: Session) -> bool:
    """Whether the session's agent is alive, with or without someone watching."""
    return session.state() in ("attached", "detached")
