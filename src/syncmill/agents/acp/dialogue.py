"""What we ask of a server: a greeting, a session, its settings, and the prompts."""

import asyncio
import base64
from collections.abc import Sequence

from syncmill import __version__
from syncmill.agents.driver import Attachment, CallRequest
from syncmill.agents.jsonrpc import Connection
from syncmill.agents.loose_json import at, list_at, text_at
from syncmill.model import FailureKind

_PROTOCOL_VERSION = 1
_GREETING_SECONDS = 60
_QUIET_SECONDS = 0.25
# The protocol does not say what a mode allows, so these are known by name, the strictest first.
_READING_MODES = ("read-only", "ask", "plan")


class UnusableServer(Exception):
    """The server cannot do what the call needs, though it reported no error."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Dialogue:
    """The requests of one call, in order: `open_session`, `configure`, `prompt`."""

    def __init__(self, connection: Connection, request: CallRequest) -> None:
        self._connection = connection
        self._request = request
        self._is_replaying = False
        self._is_prompting = False
        self.session = request.resume.session if request.resume else ""
        self.method = "initialize"
        """The method of the latest request."""
        self.takes_images = False
        self.model: str | None = None
        """The session's model, if the server names it."""

    def is_news(self, session: str) -> bool:
        """Whether an update that arrives now belongs to our prompt. Any other counts as history being replayed."""
        if self._is_prompting and session == self.session:
            return True
        self._is_replaying = True
        return False

    async def open_session(self) -> object:
        """Greet the server, and start or resume a session. Returns the modes and options that the session offers."""
        abilities = await self._greet()
        self.takes_images = bool(at(abilities, "promptCapabilities", "image"))
        place: dict[str, object] = {"cwd": str(self._request.directory), "mcpServers": []}
        if not self.session:
            offer = await self._ask("session/new", **place)
            self.session = text_at(offer, "sessionId")
            if not self.session:
                raise UnusableServer("error", "answered session/new without a session")
            return offer
        if at(abilities, "sessionCapabilities", "resume") is not None:
            return await self._ask_session("session/resume", **place)
        if not at(abilities, "loadSession"):
            raise UnusableServer("session", "the server cannot resume a conversation")
        offer = await self._ask_session("session/load", **place)
        await self._wait_out_replay()
        return offer

    async def configure(self, offer: object, model: str | None) -> None:
        """Choose the mode, the model and the effort from what the session offers."""
        await self._choose_mode(offer)
        await self._choose_model(offer, model)

    async def prompt(self, text: str, images: Sequence[Attachment] = ()) -> None:
        """Send a prompt, and wait for the turn to end."""
        self._is_prompting = True
        blocks = [{"type": "text", "text": text.encode(errors="replace").decode()}]
        for image in images:
            content = base64.b64encode(image.path.read_bytes()).decode()
            blocks.append({"type": "image", "mimeType": image.media_type, "data": content})
        await self._ask_session("session/prompt", prompt=blocks)

    def cancel(self) -> None:
        """Ask the server to end its turn. It then answers the prompt."""
        self._connection.notify("session/cancel", {"sessionId": self.session})

    async def _ask(self, method: str, **parameters: object) -> object:
        self.method = method
        return await self._connection.request(method, parameters)

    async def _ask_session(self, method: str, **parameters: object) -> object:
        return await self._ask(method, sessionId=self.session, **parameters)

    async def _greet(self) -> object:
        """Agree on the protocol's version, and return what the server can do."""
        seconds = min(_GREETING_SECONDS, self._request.settings.silence_seconds / 2)
        try:
            async with asyncio.timeout(seconds):
                greeting = await self._ask(
                    "initialize",
                    protocolVersion=_PROTOCOL_VERSION,
                    clientCapabilities={},
                    clientInfo={"name": "syncmill", "version": __version__},
                )
        except TimeoutError:
            raise UnusableServer("launch", f"did not answer as an ACP server within {seconds:g} s") from None
        version = at(greeting, "protocolVersion")
        if version != _PROTOCOL_VERSION:
            raise UnusableServer("launch", f"speaks ACP version {version}, not {_PROTOCOL_VERSION}")
        return at(greeting, "agentCapabilities")

    async def _wait_out_replay(self) -> None:
        """Wait until no more history arrives.

        A server should replay its history before it answers `session/load`, but may go on afterwards.
        """
        self._is_replaying = True
        while self._is_replaying:
            self._is_replaying = False
            await asyncio.sleep(_QUIET_SECONDS)

    async def _choose_mode(self, offer: object) -> None:
        """Enter a reading mode for a read-only call, and leave it for any other.

        Refusing permission is not enough: outside its reading mode, Kimi edits without asking.
        """
        option = _option(offer, "mode")
        modes = [text_at(mode, "id") for mode in list_at(offer, "modes", "availableModes")]
        offered = modes or [text_at(choice, "value") for choice in list_at(option, "options")]
        current = text_at(offer, "modes", "currentModeId") or text_at(option, "currentValue")
        if self._request.read_only:
            wanted = [mode for mode in _READING_MODES if mode in offered]
        elif current in _READING_MODES:
            wanted = [mode for mode in offered if mode and mode not in _READING_MODES]
        elif self._request.resume and current:  # Kimi may still be in plan mode, whatever it reports
            wanted = [current]
        else:
            return
        if wanted and modes:
            await self._ask_session("session/set_mode", modeId=wanted[0])
        elif wanted:
            await self._set(option, wanted[0])

    async def _choose_model(self, offer: object, model: str | None) -> None:
        settings = self._request.settings
        model_option = _option(offer, "model")
        self.model = text_at(model_option, "currentValue") or text_at(offer, "models", "currentModelId") or None
        if model and model != self.model:
            if model_option:
                offer = await self._set(model_option, model) or offer  # each model has its own levels of effort
                self.model = model
            elif at(offer, "models"):
                await self._ask_session("session/set_model", modelId=model)
                self.model = model
            elif self._request.choice.model:
                raise UnusableServer("launch", "offers no choice of model, so run it without one")
        effort_option = _option(offer, "thought_level")
        if settings.effort and effort_option:
            await self._set(effort_option, settings.effort)
        elif self._request.choice.effort:
            raise UnusableServer("launch", "offers no choice of effort, so run it without one")

    async def _set(self, option: object, value: str) -> object:
        return await self._ask_session("session/set_config_option", configId=at(option, "id"), value=value)


def _option(offer: object, category: str) -> object:
    """The session's option of that category or id, or None."""
    for option in list_at(offer, "configOptions"):
        if category in (at(option, "category"), at(option, "id")):
            return option
    return None
