"""What the bridge asks of a server: a greeting, a session, its settings, and one prompt.

Messages stay loose JSON, because the library's models drop fields that servers in use still send, such as
a turn's `usage` and a session's `models`.
"""

import asyncio

from acp import PROTOCOL_VERSION
from acp.connection import Connection

from syncmill import __version__
from syncmill.agents.acp.client import Client
from syncmill.agents.acp.messages import Turn, emit
from syncmill.agents.model_driver import at, list_at, text_at
from syncmill.model import FailureKind

# The protocol does not say what a mode allows, so these are known by name, the strictest first.
_READING_MODES = ("read-only", "ask", "plan")


class Unusable(Exception):
    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Dialogue:
    def __init__(self, connection: Connection, client: Client, turn: Turn) -> None:
        self._connection, self._client, self._turn = connection, client, turn
        self._session = turn.resume or ""

    async def hold(self) -> object:
        """The server's response to the prompt."""
        offer = await self._open(await self._greet())
        emit("session", id=self._session)
        await self._choose_mode(offer)
        await self._choose_model(offer)
        self._client.follow(self._session)
        return await self._ask_session("session/prompt", prompt=[{"type": "text", "text": self._turn.prompt}])

    async def _ask(self, method: str, **parameters: object) -> object:
        emit("asking", method=method)
        return await self._connection.send_request(method, parameters)

    async def _ask_session(self, method: str, **parameters: object) -> object:
        return await self._ask(method, sessionId=self._session, **parameters)

    async def _greet(self) -> object:
        """What the server can do."""
        seconds = self._turn.greeting_seconds
        try:
            async with asyncio.timeout(seconds):
                greeting = await self._ask(
                    "initialize",
                    protocolVersion=PROTOCOL_VERSION,
                    clientCapabilities={},
                    clientInfo={"name": "syncmill", "version": __version__},
                )
        except TimeoutError:
            raise Unusable("launch", f"did not answer as an ACP server within {seconds:g} s") from None
        if (version := at(greeting, "protocolVersion")) != PROTOCOL_VERSION:
            raise Unusable("launch", f"speaks ACP version {version}, not {PROTOCOL_VERSION}")
        return at(greeting, "agentCapabilities")

    async def _open(self, abilities: object) -> object:
        """The modes and options that the session offers."""
        place: dict[str, object] = {"cwd": self._turn.directory, "mcpServers": []}
        if not self._session:
            offer = await self._ask("session/new", **place)
            self._session = text_at(offer, "sessionId")
            if not self._session:
                raise Unusable("error", "answered session/new without a session")
            return offer
        if at(abilities, "sessionCapabilities", "resume") is not None:
            return await self._ask_session("session/resume", **place)
        if not at(abilities, "loadSession"):
            raise Unusable("session", "the server cannot resume a conversation")
        offer = await self._ask_session("session/load", **place)
        await self._client.replay_over()
        return offer

    async def _choose_mode(self, offer: object) -> None:
        """Refusing permission is not enough: outside its reading mode, Kimi edits without asking."""
        option = _option(offer, "mode")
        modes = [text_at(mode, "id") for mode in list_at(offer, "modes", "availableModes")]
        offered = modes or [text_at(choice, "value") for choice in list_at(option, "options")]
        current = text_at(offer, "modes", "currentModeId") or text_at(option, "currentValue")
        if self._turn.read_only:
            wanted = [mode for mode in _READING_MODES if mode in offered]
        elif current in _READING_MODES:
            wanted = [mode for mode in offered if mode and mode not in _READING_MODES]
        elif self._turn.resume and current:  # Kimi may still be in plan mode, whatever it reports
            wanted = [current]
        else:
            return
        if wanted and modes:
            await self._ask_session("session/set_mode", modeId=wanted[0])
        elif wanted:
            await self._set(option, wanted[0])

    async def _choose_model(self, offer: object) -> None:
        model, effort = self._turn.model, self._turn.effort
        if model and (option := _option(offer, "model")):
            offer = await self._set(option, model)  # each model has its own levels of effort
        elif model and at(offer, "models"):
            await self._ask_session("session/set_model", modelId=model)
        if effort and (option := _option(offer, "thought_level")):
            await self._set(option, effort)

    async def _set(self, option: object, value: str) -> object:
        return await self._ask_session("session/set_config_option", configId=at(option, "id"), value=value)


def _option(offer: object, category: str) -> object:
    options = list_at(offer, "configOptions")
    return next((option for option in options if category in (at(option, "category"), at(option, "id"))), None)
