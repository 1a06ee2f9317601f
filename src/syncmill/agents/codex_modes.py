"""Choosing between `codex app-server`, which takes messages in mid-turn, and `codex exec`."""

from collections.abc import Sequence

from syncmill.agents.abilities import printed_by
from syncmill.agents.driver import CallRequest

_SERVERS_OPTIONS = ("-c", "--config", "--enable", "--disable")
_SERVERS_SWITCHES = ("--strict-config",)
# Before `app-server`, Codex refuses a profile, and silently ignores the others. It also refuses any of them that is
# given twice, so naming them shows whether a wrapper passes one.
_FLAGS_OF_EXEC = ("--oss", "--local-provider=ollama", "--model=any", "--profile=any", "--sandbox=read-only")
_REPEATABLE_FLAGS_OF_EXEC = ("--add-dir", "--image", "-i", "--search")


async def can_use_server(program: Sequence[str], request: CallRequest) -> bool:
    """True if this Codex has an app server, and that would do all that the user has asked of `exec`."""
    # The server takes no key from the environment: it would spend the stored login in its place.
    if request.environment.get("CODEX_API_KEY"):
        return False
    if not _server_takes(request.settings.args):
        return False
    if any(word.partition("=")[0] in _REPEATABLE_FLAGS_OF_EXEC for word in program[1:]):
        return False
    described = await printed_by([*program, *_FLAGS_OF_EXEC, "app-server", "--help"], request)
    return "--stdio" in described and "--config" in described


def _server_takes(arguments: Sequence[str]) -> bool:
    words = iter(arguments)
    for word in words:
        if word in _SERVERS_OPTIONS:
            next(words, None)
        elif word not in _SERVERS_SWITCHES and word.partition("=")[0] not in _SERVERS_OPTIONS:
            return False
    return True
