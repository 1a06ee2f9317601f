"""Checking that a run could work here. It calls no model, and runs nothing that a repository names."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.agents.catalogue import Agent, installable_programs
from syncmill.config.load import load
from syncmill.engine.lineup import default_team, key_notices, wanted_agents
from syncmill.journal.journal import Journal
from syncmill.state.project import Project, open_database, open_project
from syncmill.strategies.table import find_strategy
from syncmill.system import commandline, files, process
from syncmill.system.git import require_recent_git
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly, together
from syncmill.views.integrations import preflight_readiness, records_readiness
from syncmill.views.memory import memory_status
from syncmill.workspaces.sandbox_policy import describe_sandbox, sandbox_notice

Level = Literal["ok", "warn", "fail"]


class Finding(NamedTuple):
    name: str
    level: Level
    detail: str
    hint: str = ""


def examine(repo: Path | None, *, strict: bool) -> list[Finding]:
    """One ready agent is enough, unless `strict` asks for the whole lineup."""
    findings = [_checked("git", require_recent_git), _checked("state", _state)]
    try:
        project = open_project(repo)
    except Problem as problem:
        return [*findings, Finding("project", "fail", problem.cause, problem.hint)]
    findings += [
        _checked("project", lambda: _checkout(project)),
        *_settings(project),
        *_gate(project),
        _sandbox(project),
        _checked("memory", lambda: _memory(project)),
        *_integrations(project),
    ]
    try:
        lineup = [
            agent for agent in wanted_agents(project.settings, default_team(project.settings)) if agent.settings.enabled
        ]
    except Problem as problem:
        return [*findings, Finding("agents", "fail", problem.cause, problem.hint)]
    agents = run_interruptibly(together(_agent(agent, "fail" if strict else "warn") for agent in lineup))
    if not any(finding.level == "ok" for finding in agents):
        hint = f"Install and log in to one of {installable_programs()}."
        agents.append(Finding("agents", "fail", "none is ready", hint))
    return [*findings, *agents, *(Finding("keys", "ok", notice) for notice in key_notices(lineup))]


def _checked(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except Problem as problem:
        return Finding(name, "fail", problem.cause, problem.hint)
    except OSError as error:
        return Finding(name, "fail", str(error), "Check its permissions, and that the disk has room.")


def _state() -> str:
    home = open_database().path.parent
    with files.scratch_directory(home):
        return str(home)


def _checkout(project: Project) -> str:
    project.checkout.require_no_operation()
    find_strategy(project.settings.default_strategy)
    if Journal(project.database).unfinished(project.checkout.root):
        raise Problem("an apply has not finished", "If it was interrupted, run `syncmill recover`.")
    return str(project.checkout.root)


def _memory(project: Project) -> str:
    status = memory_status(project.settings.memory, project.id)
    return f"{status['backend']} in {status['location']}" if status["location"] else "switched off"


def _integrations(project: Project) -> Iterator[Finding]:
    settings = project.settings.integration
    if settings.toolgraph.is_on:
        finding = _checked("preflight", lambda: preflight_readiness(settings.toolgraph))
        stops_runs = (settings.toolgraph.mode, settings.toolgraph.unavailable_policy) == ("strict", "block")
        yield finding if finding.level == "ok" or stops_runs else finding._replace(level="warn")
    if settings.keeps_records:
        finding = _checked("records", lambda: records_readiness(settings))
        yield finding if finding.level == "ok" else finding._replace(level="warn")


def _settings(project: Project) -> Iterator[Finding]:
    loaded = project.loaded
    yield Finding("settings", "ok", ", ".join(map(str, loaded.files)) or "the defaults")
    yield from (Finding("settings", "warn", notice) for notice in loaded.notices)
    if loaded.inert:
        yield Finding("settings", "warn", f"no meaning here: {', '.join(loaded.inert)}", "You can remove these.")


def _sandbox(project: Project) -> Finding:
    settings = project.settings.sandbox
    finding = _checked("sandbox", lambda: describe_sandbox(settings))
    if finding.detail == "off":
        return Finding("sandbox", "warn", "off, so agents and the gate can write anywhere")
    notice = finding.level == "ok" and sandbox_notice(settings)
    return Finding("sandbox", "warn", notice) if notice else finding


def _gate(project: Project) -> Iterator[Finding]:
    if not project.settings.gate.commands:
        yield Finding("gate", "warn", "none, so results are unchecked", "`syncmill init` suggests one.")
    root, setup = project.checkout.root, project.settings.workspace.setup
    own = [str(root / name) for name in (".venv/bin", "venv/bin", "node_modules/.bin")]
    environment = {"PATH": os.pathsep.join([*own, os.environ.get("PATH", os.defpath)])}
    for name, command in [
        *(("setup", each) for each in setup),
        *(("gate", each) for each in project.settings.gate.commands),
    ]:
        program = commandline.split(command)[1][0]
        if process.find_program(program, root, environment):
            yield Finding(name, "ok", command)
        else:
            # A set-up command may be what installs it.
            level: Level = "warn" if setup and command != setup[0] else "fail"
            yield Finding(name, level, f"{command}: no program `{program}`", "Install it, or correct the command.")


async def _agent(agent: Agent, unready: Level) -> Finding:
    if not agent.path:
        return Finding(agent.name, unready, f"no `{agent.program[0]}` on PATH", "Install it, or disable it.")
    chosen_by_user = load(None).settings.agent_tables().get(agent.name)
    trusted = not agent.settings.command or (chosen_by_user and chosen_by_user.command == agent.settings.command)
    if not (agent.driver.login_check and trusted) or agent.keys:
        return Finding(agent.name, "ok", f"{agent.path} (login not checked)")
    with files.scratch_directory() as scratch:
        command = process.Command([agent.path, *agent.program[1:], *agent.driver.login_check], scratch, os.environ)
        outcome = await process.run(command, process.Limits(60), log := scratch / "output")
        if outcome.ending == "exited" and agent.driver.logged_in(outcome.exit_code, files.tail(log, 1 << 16)):
            return Finding(agent.name, "ok", f"{agent.path} (logged in)")
    return Finding(agent.name, unready, f"{agent.path} is not logged in", f"Start `{agent.program[0]}` and log in.")
