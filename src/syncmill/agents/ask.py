"""Launching an agent, and reading its stream as it arrives."""

from collections.abc import Callable
from pathlib import Path

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Reply, Request
from syncmill.agents.limits import limit_notice
from syncmill.config.schema import AgentSettings
from syncmill.model import Failure
from syncmill.system import process
from syncmill.system.files import tail
from syncmill.system.text import one_line

_EXIT_GRACE_SECONDS = 3.0

# Set by an agent for its own shell. A CLI that finds one takes itself for a nested session.
_SESSION_MARKERS = (
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"),
    *("CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "QWEN_CODE"),
)


async def ask(agent: Agent, request: Request, log: Path, watch: Callable[[Reply], None]) -> Reply:
    """Make one call. Stdout is saved in `log`, and stderr beside it.

    `watch` sees the reply after every line, so its caller keeps what was learned if the call is cancelled.
    """
    driver, settings = agent.driver(request), request.settings
    reply = driver.reply

    def listen(stream: process.Stream, line: bytes) -> float | None:
        if stream == "stdout":
            driver.on_stdout(line)
        else:
            driver.on_stderr(line.decode(errors="replace"))
        watch(reply)
        if reply.finished:
            return _EXIT_GRACE_SECONDS
        return 0 if reply.failure else None

    await driver.prepare(agent.program)
    launch = driver.launch()
    withheld = {*_SESSION_MARKERS, *settings.unset_env}
    environment = {name: value for name, value in request.environment.items() if name not in withheld}
    outcome = await process.run(
        process.Command(
            [*agent.program, *launch.arguments],
            request.directory,
            {**environment, **launch.environment, "SYNCMILL_ACTIVE": "1"},
            launch.stdin.encode(),
            request.locks,
        ),
        process.Limits(settings.timeout_seconds, settings.silence_seconds, settings.output_max_bytes),
        log,
        log.with_suffix(".stderr"),
        listen,
    )
    driver.conclude(outcome.exit_code)
    if not reply.failure and not reply.finished:
        reply.failure = _process_failure(outcome, settings, reply, log.with_suffix(".stderr"))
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
        return Failure(
            "refused", f"changed nothing, and was refused {', '.join(dict.fromkeys(reply.refused))}"
        )
    return limit_notice(reply.text)
