"""Asking models in turn, through the same drivers as runs, until one gives an answer that the checks accept."""

import asyncio
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from syncmill.agents.ask import ask
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest, Prompt, Quoted, Reply
from syncmill.agents.failures import limit_notice
from syncmill.config.schema import AgentSettings, Settings
from syncmill.jobs import Job
from syncmill.sync.instructions.checks import UnusableAnswer
from syncmill.sync.markdown import normalised
from syncmill.sync.scanner import SecretScanner
from syncmill.system import files
from syncmill.system.git import unrouted_environment
from syncmill.system.problem import Problem, nearest
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

Accepted = TypeVar("Accepted")
_MODES = ("auto", "claude", "codex", "deterministic")
_NO_LIMIT_SECONDS = 10**9


def usable_models(settings: Settings) -> list[Agent]:
    """List the models to try, in order. There are none where the merge is to stay deterministic."""
    sync = settings.sync
    timeout = sync.timeout_seconds or _NO_LIMIT_SECONDS
    if sync.synthesizer == "deterministic":
        return []
    if sync.synthesizer not in _MODES:
        if re.fullmatch(r"[\w-]+", sync.synthesizer) and not shutil.which(sync.synthesizer):
            raise Problem(
                f"the synthesizer {sync.synthesizer} is neither a mode nor a program",
                f"Did you mean `{nearest(sync.synthesizer, _MODES)}`?",
            )
        custom = AgentSettings(command=("sh", "-c", sync.synthesizer), timeout_seconds=timeout, silence_seconds=timeout)
        return [Agent("your command", custom)]
    found = []
    for name, table, models, effort in (
        ("claude", settings.built_in_table("claude"), sync.claude_models, sync.claude_effort),
        ("codex", settings.built_in_table("codex"), sync.codex_models, sync.codex_effort),
    ):
        is_named = sync.synthesizer == name
        if is_named and not Agent(name, table).path:
            raise Problem(f"the synthesizer {name} is not installed", "Install it, or use `--synthesizer auto`.")
        if is_named or (sync.synthesizer == "auto" and table.enabled and Agent(name, table).path):
            limited = replace(table, effort=effort, args=(), timeout_seconds=timeout, silence_seconds=timeout)
            found += [Agent(name, replace(limited, model=model)) for model in models]
    return found


def model_name(agent: Agent) -> str:
    """Name an agent with its model, if it has one."""
    return " ".join(filter(None, (agent.name, agent.settings.model)))


class ModelFallback:
    """Asks the synthesizer's models in turn. `say` gets lines of progress, and `beat` a dot now and then."""

    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        job: Job,
        scanner: SecretScanner,
        say: Callable[[str], None],
        beat: Callable[[str], None],
    ) -> None:
        self.models = usable_models(settings)
        self._heartbeat = settings.sync.heartbeat_seconds
        self._scratch = scratch
        self._job = job
        self._scanner = scanner
        self._say = say
        self._beat = beat
        self._has_dots = False

    async def ask(self, doing: str, prompt: Prompt, accept: Callable[[str], Accepted]) -> Accepted | None:
        """Return what `accept` makes of the first answer that it does not raise UnusableAnswer for, or else None.

        A model that only lost identifiers is told which, and tried once more.
        """
        for agent in self.models:
            name = model_name(agent)
            started = time.monotonic()
            asked = prompt
            self._say(f"{doing} with {name}")
            while True:
                try:
                    reply = await self._call(agent, asked)
                    return accept(self._text_of(reply))
                except UnusableAnswer as refusal:
                    seconds = time.monotonic() - started
                    self._say(f"{name} failed after {seconds:.0f} s: {one_line(mask(str(refusal)), 300)}")
                    was_second_try = asked is not prompt
                    if was_second_try or not refusal.lost:
                        break
                    asked = [
                        *prompt,
                        "An earlier answer lost these. Keep each exactly:",
                        Quoted("\n".join(refusal.lost)),
                    ]
        return None

    def _text_of(self, reply: Reply) -> str:
        failure = reply.failure or limit_notice(reply.text)
        if failure:
            raise UnusableAnswer(failure.message)
        if self._scanner.lines(reply.text):
            raise UnusableAnswer("its answer has a secret in it")
        return normalised(reply.text).replace("\0", "").strip()

    async def _call(self, agent: Agent, prompt: Prompt) -> Reply:
        """Call one model, read-only and in an empty directory."""
        with files.scratch_directory(self._scratch) as scratch:
            environment = unrouted_environment() | {self._job.mark: "1", "GIT_CEILING_DIRECTORIES": str(scratch)}
            request = CallRequest(
                prompt,
                files.private_directory(scratch / "empty"),
                environment,
                agent.settings,
                files.private_directory(scratch / "files"),
                read_only=True,
                text_only=True,
                locks=[self._job.lock.descriptor],
            )
            beating = asyncio.ensure_future(self._keep_beating())
            try:
                return await ask(agent, request, scratch / "call.stdout", lambda _: None)
            finally:
                beating.cancel()
                if self._has_dots:
                    self._beat("\n")
                self._has_dots = False

    async def _keep_beating(self) -> None:
        while self._heartbeat:
            await asyncio.sleep(self._heartbeat)
            self._beat(".")
            self._has_dots = True
