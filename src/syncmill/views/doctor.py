"""Checking that a run could work here. It calls no model, and runs nothing that a repository names."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent, catalogue, installable_programs
from syncmill.engine.lineup import default_team, key_notices, wanted_agents
from syncmill.runs.disk.total import quick_total
from syncmill.runs.recover import unfinished_changes
from syncmill.state.project import Project, open_database, open_project
from syncmill.strategies.table import find_strategy
from syncmill.system import commandline, debug, files, process
from syncmill.system.git import require_recent_git
from syncmill.system.problem import Problem
from syncmill.system.space import size_in_words
from syncmill.system.tasks import run_interruptibly, together
from syncmill.trust.approval import require_approval
from syncmill.views.integrations import preflight_readiness, records_readiness
from syncmill.views.memory import memory_status
from syncmill.views.setup import Finding, Level
from syncmill.views.unused_settings.findings import unused_settings
from syncmill.workspaces.included.inclusions import unmatched_patterns
from syncmill.workspaces.sandbox.policy import describe_sandbox, sandbox_notice
from syncmill.workspaces.sandbox.unconfined import require_sandbox_or_consent


def examine(repo: Path | None, *, strict: bool) -> list[Finding]:
    """Check everything that a run needs. One ready agent is enough, unless `strict` asks for the whole lineup."""
    findings = [_checked("git", require_recent_git), _checked("state", _state), *_disk()]
    try:
        project = open_project(repo)
    except Problem as problem:
        return [*findings, Finding("project", "fail", problem.cause, problem.hint)]
    findings += [
        _checked("project", lambda: _checkout(project)),
        *_settings(project),
        *_approval(project),
        *_gate(project),
        _sandbox(project),
        _checked("memory", lambda: _memory(project)),
        *_integrations(project),
    ]
    try:
        wanted = wanted_agents(project.settings, default_team(project.settings))
    except Problem as problem:
        return [*findings, Finding("agents", "fail", problem.cause, problem.hint)]
    lineup = [agent for agent in wanted if agent.settings.enabled]
    unready: Level = "fail" if strict else "warn"
    agents = run_interruptibly(together(_agent(agent, unready) for agent in lineup))
    if not any(finding.level == "ok" for finding in agents):
        hint = f"Install and log in to one of {installable_programs()}."
        agents.append(Finding("agents", "fail", "none is ready", hint))
    keys = [Finding("keys", "ok", notice) for notice in key_notices(lineup)]
    notices = [agent.program_notice for agent in catalogue(project.settings).values()]
    programs = [Finding("program", "ok", notice) for notice in notices if notice]
    return [*findings, *agents, *programs, *keys]


def _checked(name: str, check: Callable[[], str]) -> Finding:
    """Make a finding of what a check returns, or of the error that it raises."""
    try:
        return Finding(name, "ok", check())
    except Problem as problem:
        return Finding(name, "fail", problem.cause, problem.hint)
    except OSError as error:
        return Finding(name, "fail", str(error), "Check its permissions, and that the disk has room.")


def _state() -> str:
    """Check that the state home can be written to, and give its path."""
    home = open_database().path.parent
    with files.scratch_directory(home):
        return str(home)


def _disk() -> Iterator[Finding]:
    """Give the space that all projects take. Trouble with the state home or the settings has a finding of its own."""
    with debug.ignoring("measuring the disk space", Problem, OSError, sqlite3.DatabaseError):
        total = quick_total()
        size = size_in_words(total.size) if total.is_whole else f"more than {size_in_words(total.size)}"
        yield Finding("disk", "ok", f"{size} for all projects; `syncmill clean --dry-run` shows what can be freed")


def _checkout(project: Project) -> str:
    project.checkout.require_no_operation()
    find_strategy(project.settings.default_strategy)
    if unfinished_changes(project):
        raise Problem("an apply has not finished", "If it was interrupted, run `syncmill recover`.")
    return str(project.checkout.root)


def _memory(project: Project) -> str:
    status = memory_status(project.settings.memory, project.id)
    return f"{status.backend} in {status.location}" if status.location else "switched off"


def _integrations(project: Project) -> Iterator[Finding]:
    settings = project.settings.integration
    if settings.toolgraph.is_on:
        finding = _checked("preflight", lambda: preflight_readiness(settings.toolgraph))
        stops_runs = settings.toolgraph.mode == "strict" and settings.toolgraph.unavailable_policy == "block"
        yield finding if finding.level == "ok" or stops_runs else replace(finding, level="warn")
    if settings.keeps_records:
        finding = _checked("records", lambda: records_readiness(settings))
        yield finding if finding.level == "ok" else replace(finding, level="warn")


def _settings(project: Project) -> Iterator[Finding]:
    loaded = project.loaded
    yield Finding("settings", "ok", ", ".join(map(str, loaded.files)) or "the defaults")
    for notice in loaded.notices:
        yield Finding("settings", "warn", notice)
    for pattern in unmatched_patterns(project):
        yield Finding("include", "warn", f"`{pattern}` matches nothing", "Correct the pattern, or remove it.")
    yield from unused_settings(loaded)


def _sandbox(project: Project) -> Finding:
    settings = project.settings.sandbox

    def describe() -> str:
        require_sandbox_or_consent(settings)
        return describe_sandbox(settings)

    finding = _checked("sandbox", describe)
    if finding.detail == "off":
        return Finding("sandbox", "warn", "off, so agents and the gate can write anywhere")
    notice = sandbox_notice(settings) if finding.level == "ok" else None
    return Finding("sandbox", "warn", notice) if notice else finding


def _approval(project: Project) -> Iterator[Finding]:
    try:
        require_approval(project)
    except Problem as problem:
        yield Finding("trust", "warn", problem.cause, problem.hint)


def _gate(project: Project) -> Iterator[Finding]:
    """Check that the program of each set-up and gate command exists."""
    if not project.settings.gate.commands:
        yield Finding("gate", "warn", "none, so results are unchecked", "`syncmill init` suggests one.")
    root = project.checkout.root
    setup = project.settings.workspace.setup
    own = [str(root / name) for name in (".venv/bin", "venv/bin", "node_modules/.bin")]
    environment = {"PATH": os.pathsep.join([*own, os.environ.get("PATH", os.defpath)])}
    commands = [("setup", command) for command in setup]
    commands += [("gate", command) for command in project.settings.gate.commands]
    for name, command in commands:
        program = commandline.split(command)[1][0]
        if process.find_program(program, root, environment):
            yield Finding(name, "ok", command)
        else:
            # A set-up command may be what installs it.
            level: Level = "warn" if setup and command != setup[0] else "fail"
            yield Finding(name, level, f"{command}: no program `{program}`", "Install it, or correct the command.")


async def _agent(agent: Agent, unready: Level) -> Finding:
    """Check that an agent is installed and logged in. A command that the repository chose is not run."""
    if not agent.path:
        return Finding(agent.name, unready, f"no `{agent.program[0]}` on PATH", "Install it, or disable it.")
    if fault := agent.driver.login_fault(os.environ):
        return Finding(agent.name, unready, f"{agent.path} {fault}", f"Start `{agent.program[0]}` and choose a login.")
    if agent.is_from_repository or not agent.driver.login_check or agent.keys:
        return Finding(agent.name, "ok", f"{agent.path} (login not checked)")
    with files.scratch_directory() as scratch:
        command = process.Command([agent.path, *agent.program[1:], *agent.driver.login_check], scratch, os.environ)
        log = scratch / "output"
        outcome = await process.run(command, process.Limits(60), log)
        if outcome.ending == "exited" and agent.driver.logged_in(outcome.exit_code, files.tail(log, 1 << 16)):
            return Finding(agent.name, "ok", f"{agent.path} (logged in)")
    return Finding(agent.name, unready, f"{agent.path} is not logged in", f"Start `{agent.program[0]}` and log in.")
