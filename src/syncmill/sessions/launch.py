"""Starting and stopping an agent's interactive screen. It has no sandbox: a person answers its prompts."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from syncmill.agents.ask import SESSION_MARKERS
from syncmill.agents.catalogue import Agent
from syncmill.agents.model_driver import option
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
        usable = [each for each in lineup if each.path and each.kind != "acp"]
        if not usable:
            raise Problem("no agent with an interactive screen is installed", "`syncmill agents` lists the agents.")
        return usable[0]
    agent = find_agent(settings, name)
    if agent.kind == "acp":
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
    """A driver's `args` are for its headless mode, whose flags the interactive one may refuse."""
    program = [agent.path or agent.program[0], *agent.program[1:]]
    if agent.kind == "command":
        return [*program, *agent.settings.args]
    if agent.kind == "codex":
        # Recent versions do their work in a server that all their screens share. It would have another
        # session's environment, and go on editing after this one is closed.
        with files.scratch_directory() as scratch:
            (log := scratch / "help").touch()
            asking = process.Command([*program, "--help"], directory, environment)
            run_interruptibly(process.run(asking, process.Limits(_HELP_SECONDS), log))
            program += ["--no-daemon"] if b"--no-daemon" in log.read_bytes() else []
    return [*program, *option("--model", agent.settings.model)]


def start_agent(project: Project, session: Session, agent: Agent, environment: Mapping[str, str]) -> Session:
    """The caller holds the session, and has seen that its agent does not run."""
    withheld = {*SESSION_MARKERS, "SYNCMILL_REPO_ROOT", *agent.settings.unset_env}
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
