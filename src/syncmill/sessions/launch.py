"""Starting and stopping an agent's interactive screen. It has no sandbox: a person answers its prompts."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent, session_markers
from syncmill.config.schema import Settings
from syncmill.engine.lineup import default_team, find_agent, not_installed, wanted_agents
from syncmill.sessions.session import MARK_PREFIX, Session, Sessions
from syncmill.state.project import Project, session_pointer
from syncmill.system import files, process, tmux
from syncmill.system.detach import OWN_COMMAND
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly

_HELP_SECONDS = 20


def interactive_agent(settings: Settings, name: str | None) -> Agent:
    """By default the first of the lineup. One that is disabled for runs may be named."""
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
    """They name the project, so they work from any directory."""
    if project.settings.memory.backend == "none":
        return {}
    found = shutil.which("syncmill")
    script = Path(found).resolve() if found else None
    # A workspace has its own copy of an environment that is active, or that lies in the checkout.
    stays = found and not (os.environ.get("VIRTUAL_ENV") or Path(found).is_relative_to(project.checkout.root))
    is_ours = script == Path(sys.executable).with_name("syncmill").resolve()
    program = ["syncmill"] if stays and is_ours else OWN_COMMAND
    return {
        verb: shlex.join([*program, "memory", verb, "--repo", str(project.checkout.root)]) for verb in ("search", "add")
    }


def memory_advice(project: Project) -> str:
    if not (commands := memory_commands(project)):
        return ""
    return (
        "The agent shares this project's memory with your runs through two commands, which you can paste to it:\n"
        f'  {commands["search"]} "WORDS"\n'
        f'  {commands["add"]} "A FACT WORTH KEEPING"\n'
    )


def _command(agent: Agent, directory: Path, environment: Mapping[str, str]) -> list[str]:
    """The command that opens an agent's interactive screen."""
    flags = _known_screen_flags(agent, directory, environment)
    return [*agent.command, *flags, *agent.driver.screen_arguments(agent.settings)]


def _known_screen_flags(agent: Agent, directory: Path, environment: Mapping[str, str]) -> list[str]:
    """The driver's `screen_flags` that the installed version lists in its help."""
    if not agent.driver.screen_flags:
        return []
    with files.scratch_directory() as scratch:
        log = scratch / "help"
        log.touch()
        command = process.Command([*agent.command, "--help"], directory, environment)
        run_interruptibly(process.run(command, process.Limits(_HELP_SECONDS), log))
        help_text = log.read_text("utf-8", "replace")
    return [flag for flag in agent.driver.screen_flags if flag in help_text]


def start_agent(project: Project, session: Session, agent: Agent, environment: Mapping[str, str]) -> Session:
    """The caller holds the session, and has seen that its agent does not run."""
    withheld = {*session_markers(), "SYNCMILL_REPO_ROOT", *agent.settings.unset_env}
    variables = {
        key: value for key, value in environment.items() if not (key in withheld or key.startswith(MARK_PREFIX))
    }
    variables["SYNCMILL_HOME"] = state_directory()
    argv = _command(agent, Path(session.directory), variables)
    sessions, before = Sessions(project.database), session
    # Until the socket is known, a process that finds this one killed looks in its own server.
    session = sessions.save(replace(session, socket=None))
    if session.kind == "isolated":
        variables[session.mark] = "1"
        files.replace(session_pointer(Path(session.directory)), os.fsencode(project.checkout.root))
    pane = tmux.Pane(agent.name, argv, memory_advice(project))
    socket = session.tmux.open(session.name, [pane], Path(session.directory), variables, keep_failed=True)
    if before.socket not in (None, socket):
        before.tmux.close(session.name)
    return sessions.save(replace(session, socket=socket))


def is_running(session: Session) -> bool:
    return session.state() in ("attached", "detached")
