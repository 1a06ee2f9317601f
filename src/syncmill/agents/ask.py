"""Launching an agent, and reading its stream as it arrives."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from syncmill.agents.catalogue import Agent, session_markers
from syncmill.agents.driver import CallRequest, Driver, Reply
from syncmill.agents.failures import limit_notice, reset_time
from syncmill.agents.steering import Steering
from syncmill.config.schema import AgentSettings
from syncmill.model import Failure
from syncmill.system import process
from syncmill.system.files import tail
from syncmill.system.sandbox.clues import find_clues
from syncmill.system.stash import stashed
from syncmill.system.text import one_line

_LINES_MAX = 1 << 20
# A CLI that is ended at a limit may report that as an error of its own, and a driver may misread one that never ran.
_OVERRIDING_ENDINGS = ("timeout", "silence", "overflow", "unstartable")
_SEARCHED_BYTES = 16 << 10


async def ask(
    agent: Agent, request: CallRequest, log: Path, watch: Callable[[Reply], None], steering: Steering | None = None
) -> Reply:
    """Launch an agent once. Stdout is saved in `log`, and stderr beside it.

    `watch` sees the reply after every line, so its caller keeps what was learned if the call is cancelled.
    """
    request = _prepared(agent, request)
    settings = request.settings
    driver = agent.driver(request)
    reply = driver.reply
    program = agent.command
    await driver.prepare(program)
    if reply.failure:
        return reply

    invocation = driver.launch()
    program = tuple(invocation.program or program)
    command = process.Command(
        [*program, *invocation.arguments],
        request.directory,
        {**request.environment, **invocation.environment},
        stdin=invocation.stdin.encode(errors="replace"),
        locks=request.locks,
        talk=steering.talker(driver, invocation) if steering else invocation.talk,
        later_input=invocation.later_input,
    )
    limits = process.Limits(settings.timeout_seconds, settings.silence_seconds, settings.output_max_bytes)
    error_log = log.with_suffix(".stderr")
    with ExitStack() as hidden_files:
        stash = request.stash or request.scratch / "shelf"
        hidden_files.enter_context(stashed(request.directory, invocation.hidden, stash))
        reader = _LineReader(driver, watch, on_started=hidden_files.close)
        outcome = await driver.sandbox.run(command, limits, log, error_log, reader.listen)

    reply.exit_code = outcome.exit_code if outcome.ending == "exited" else None
    driver.conclude(outcome.exit_code)
    if steering and steering.has_interrupted:
        reply.failure = None
    elif reader.lines > reader.lines_max:
        reply.failure = Failure("output", f"printed more than {reader.lines_max:,} lines")
    elif _outcome_decides(outcome, reply):
        reply.failure = _process_failure(outcome, settings, reply, error_log)
    if reply.failure and reply.failure.kind in ("auth", "error", "launch") and error_log.exists():
        said = [*program, *settings.args, reply.text[-_SEARCHED_BYTES:], tail(error_log, _SEARCHED_BYTES)]
        reply.failure = _with_clues(reply.failure, agent, driver, "\n".join(said))
    return reply


def _with_clues(failure: Failure, agent: Agent, driver: Driver, said: str) -> Failure:
    """Add to a failure what the sandbox kept from the agent, which may be why."""
    # A CLI that we know was given its own login, and another's would not help it.
    lacks_login = failure.kind == "auth" and not agent.cli_driver.program
    clues = find_clues(driver.sandbox, f"{failure.message}\n{said}", lacks_login=lacks_login)
    parts = [failure.message]
    if _may_lack_a_folder(failure, agent, driver, said):
        parts.append(f"if it has to write outside the workspace, list its folders in `sandbox.agents.{agent.name}`")
    if clues.in_words:
        parts.append(clues.in_words)
    return structs.replace(failure, message="; ".join(parts))


def _may_lack_a_folder(failure: Failure, agent: Agent, driver: Driver, said: str) -> bool:
    """Whether an agent may have failed because the sandbox did not let it write its own state."""
    if not driver.sandbox.backend or agent.kind == "command" or failure.kind == "auth" or driver.has_answered:
        return False
    # A server often says no more than "internal error". A built-in one has its usual folders, so it counts only early.
    if agent.kind == "acp" or (driver.speaks_acp and not driver.reply.session):
        return True
    return driver.sandbox.refused_a_write(f"{failure.message}\n{said}")


def _prepared(agent: Agent, request: CallRequest) -> CallRequest:
    """The request with the environment that the agent may see, and a sandbox that lets it keep its own state."""
    withheld = {*session_markers(), *request.settings.unset_env}
    allowed = request.sandbox.without_secrets(request.environment)
    environment = {name: value for name, value in allowed.items() if name not in withheld}
    # A hook that it fires must not sync what a losing attempt wrote.
    environment["AGENT_SYNC_ACTIVE"] = "1"
    # With no SHLVL and a socket for its input, bash reads ~/.bashrc, which may put other tools first on PATH.
    environment.setdefault("SHLVL", "1")
    request = replace(request, environment=environment, choice=agent.choice)
    homes = agent.cli_driver.homes(request)
    sandbox = request.sandbox.showing([home.directory.resolve() for home in homes])
    return replace(request, sandbox=sandbox.widened(request.scratch, homes))


class _LineReader:
    """Passes a process's lines to its driver, and tells the runner how much longer the process may have."""

    def __init__(self, driver: Driver, watch: Callable[[Reply], None], on_started: Callable[[], None]) -> None:
        self._driver = driver
        self._settings = driver.request.settings
        self._watch = watch
        self._on_started = on_started
        self.lines = 0
        # Each line takes time to read, and the bytes alone would allow minutes of empty ones.
        self.lines_max = max(_LINES_MAX, self._settings.output_max_bytes // 32)

    def listen(self, stream: process.Stream, line: bytes) -> float | None:
        """Read one line, as a `process.Listener`."""
        self.lines += 1
        if self.lines > self.lines_max:
            is_first_too_many = self.lines == self.lines_max + 1
            return 0 if is_first_too_many else None

        was_finished = self._driver.reply.finished
        if stream == "stdout":
            self._driver.on_stdout(line)
            if line.startswith(b"{") and self._driver.has_read_settings:
                self._on_started()
        else:
            self._driver.on_stderr(line.decode(errors="replace"))
        self._watch(self._driver.reply)
        return self._seconds_left(was_finished)

    def _seconds_left(self, was_finished: bool) -> float | None:
        reply = self._driver.reply
        if reply.finished:
            return None if was_finished else self._driver.exit_grace_seconds
        if reply.failure:
            return 0
        if was_finished:  # it has gone on after what looked like its end
            return self._settings.timeout_seconds
        return None


def _outcome_decides(outcome: process.Outcome, reply: Reply) -> bool:
    """Whether the way that the process ended says more than its driver could read."""
    if reply.failure:
        return outcome.ending in _OVERRIDING_ENDINGS
    return not reply.finished


def _process_failure(
    outcome: process.Outcome, settings: AgentSettings, reply: Reply, error_log: Path
) -> Failure | None:
    """The failure that the process's ending amounts to, or None if it exited with 0."""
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
    last_words = tail(error_log, 4000).strip() or reply.text
    last_line = last_words.rpartition("\n")[2]
    return Failure("error", one_line(f"exit {outcome.exit_code}: {last_line}").removesuffix(":"))


def failure_without_edits(reply: Reply) -> Failure | None:
    """Why a call that claimed success and changed nothing failed after all, if it did."""
    if reply.refused:
        tools = ", ".join(dict.fromkeys(reply.refused))
        return Failure("refused", f"changed nothing, and was refused {tools}")
    notice = limit_notice(reply.text)
    if notice is None:
        return None
    return Failure(notice.kind, notice.message, reset_time(reply.text, time.time()))
