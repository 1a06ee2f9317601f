"""Launching an agent, and reading its stream as it arrives."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from syncmill.agents.catalogue import Agent, session_markers
from syncmill.agents.driver import CallRequest, Reply
from syncmill.agents.failures import reset_time
from syncmill.agents.limits import limit_notice
from syncmill.config.schema import AgentSettings
from syncmill.model import Failure
from syncmill.system import process
from syncmill.system.files import tail
from syncmill.system.stash import stashed
from syncmill.system.text import one_line

_LINES_MAX = 1 << 20


async def ask(agent: Agent, request: CallRequest, log: Path, watch: Callable[[Reply], None]) -> Reply:
    """Make one call. Stdout is saved in `log`, and stderr beside it.

    `watch` sees the reply after every line, so its caller keeps what was learned if the call is cancelled.
    """
    settings = request.settings
    withheld = {*session_markers(), *settings.unset_env}
    environment = {name: value for name, value in request.environment.items() if name not in withheld}
    # A hook that it fires must not sync what a losing attempt wrote.
    environment["AGENT_SYNC_ACTIVE"] = "1"
    request = replace(request, environment=environment)
    sandbox = request.sandbox.widened(request.scratch, agent.cli_driver.homes(request))
    driver = agent.driver(replace(request, sandbox=sandbox))
    reply = driver.reply
    starting = ExitStack()
    # Each line takes time to read, and the bytes alone would allow minutes of empty ones.
    lines, most_lines = 0, max(_LINES_MAX, settings.output_max_bytes // 32)

    def listen(stream: process.Stream, line: bytes) -> float | None:
        nonlocal lines
        if (lines := lines + 1) > most_lines:
            return 0 if lines == most_lines + 1 else None
        was_finished = reply.finished
        if stream == "stdout":
            if line.startswith(b"{"):
                starting.close()
            driver.on_stdout(line)
        else:
            driver.on_stderr(line.decode(errors="replace"))
        watch(reply)
        if reply.finished and not was_finished:
            return driver.exit_grace_seconds
        if reply.failure and not reply.finished:
            return 0
        return settings.timeout_seconds if was_finished and not reply.finished else None

    program = agent.command
    await driver.prepare(program)
    if reply.failure:
        return reply
    launch = driver.launch()
    with starting:
        starting.enter_context(stashed(request.directory, launch.hidden, request.stash or request.scratch / "shelf"))
        outcome = await driver.sandbox.run(
            process.Command(
                [*launch.wrapper, *program, *launch.arguments],
                request.directory,
                {**environment, **launch.environment},
                launch.stdin.encode(errors="replace"),
                request.locks,
            ),
            process.Limits(settings.timeout_seconds, settings.silence_seconds, settings.output_max_bytes),
            log,
            log.with_suffix(".stderr"),
            listen,
        )
    driver.conclude(outcome.exit_code)
    reply.exit_code = outcome.exit_code if outcome.ending == "exited" else None
    # A CLI that is ended at a limit may report that as an error of its own.
    at_limit = outcome.ending in ("timeout", "silence", "overflow")
    if (reply.failure and at_limit) or not (reply.failure or reply.finished):
        reply.failure = _process_failure(outcome, settings, reply, log.with_suffix(".stderr"))
    if lines > most_lines:
        reply.failure = Failure("output", f"printed more than {most_lines:,} lines")
    return reply


def _process_failure(
    outcome: process.Outcome, settings: AgentSettings, reply: Reply, error_log: Path
) -> Failure | None:
    match outcome.ending:
        case "unstartable":
            return Failure("launch", outcome.error)
        case "timeout":
            return Failure("timeout", f"still working after {settings.timeout_seconds:g} s")
        case "silence":
            return Failure("timeout", f"silent for {settings.silence_seconds:g} s")
        case "overflow":
            return Failure("output", f"printed more than {settings.output_max_bytes:,} bytes")
    if outcome.exit_code == 0:
        return None
    last_line = (tail(error_log, 4000).strip() or reply.text).rpartition("\n")[2]
    return Failure("error", one_line(f"exit {outcome.exit_code}: {last_line}").removesuffix(":"))


def failure_without_edits(reply: Reply) -> Failure | None:
    """Why a call that claimed success and changed nothing failed after all, if it did."""
    if reply.refused:
        return Failure("refused", f"changed nothing, and was refused {', '.join(dict.fromkeys(reply.refused))}")
    notice = limit_notice(reply.text)
    return notice and Failure(notice.kind, notice.message, reset_time(reply.text, time.time()))
