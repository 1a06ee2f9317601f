"""Runs inside the rig: one call of the library's `ask`, described on stdin. It prints the reply."""

import asyncio
import os
import sys
from pathlib import Path

import msgspec

from syncmill.agents.ask import ask
from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import CallRequest, Quoted
from syncmill.config.schema import AgentSettings
from syncmill.model import Conversation
from syncmill.system.files import scratch_directory


class Question(msgspec.Struct):
    agent: str
    prompt: list[str | Quoted]
    settings: AgentSettings = AgentSettings()
    read_only: bool = False
    resume: Conversation | None = None
    fork: bool = False


question = msgspec.json.decode(sys.stdin.read(), type=Question)
with scratch_directory() as scratch:
    request = CallRequest(
        question.prompt,
        Path.cwd(),
        os.environ,
        question.settings,
        scratch,
        read_only=question.read_only,
        resume=question.resume,
        fork=question.fork,
    )
    agent = Agent(question.agent, question.settings)
    reply = asyncio.run(ask(agent, request, scratch / "call.log", lambda reply: None))
    print(msgspec.json.encode(reply).decode())
    print((scratch / "call.stderr").read_text() if (scratch / "call.stderr").exists() else "", file=sys.stderr)
