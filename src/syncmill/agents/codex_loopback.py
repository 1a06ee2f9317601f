"""Letting Codex's commands listen on loopback, while the network stays closed to them.

Its sandbox forbids sockets outright, unless its network proxy is on. On Linux each command then gets a network of its
own, whose only way out is the proxy, and that lets no address through until one is listed.
"""

import re
import shlex
from collections.abc import Mapping, Sequence

from syncmill.agents.abilities import printed_by
from syncmill.agents.driver import CallRequest
from syncmill.agents.loose_json import at
from syncmill.system.files import private_directory
from syncmill.system.regex import regex

LOOPBACK_SETTINGS = (
    "sandbox_workspace_write.network_access=true",
    "features.network_proxy={enabled=true,allow_local_binding=true}",
)

_PROXY_IS_OFF = regex(r"^network_proxy +(?:experimental|beta|stable) +false$", re.MULTILINE)
_MAY_SET_THE_NETWORK = regex(r"network|^-p|^--profile")
_UNSET_PROXIES = r"""
for name in $(env | sed -n 's/^\([A-Za-z0-9_]*_[Pp][Rr][Oo][Xx][Yy]\)=.*/\1/p'); do unset "$name"; done; unset name
"""


async def can_limit_to_loopback(program: Sequence[str], request: CallRequest, settings: Mapping[str, object]) -> bool:
    """True if this Codex has the proxy, and the user's `settings` and arguments say nothing of the network.

    A version without the proxy would take `LOOPBACK_SETTINGS` as leave to use the whole network.
    """
    chosen = (
        at(settings, "sandbox_workspace_write", "network_access"),
        at(settings, "features", "network_proxy"),
        at(settings, "profile"),
    )
    if any(value is not None for value in chosen):
        return False
    if any(_MAY_SET_THE_NETWORK.search(word) for word in (*program[1:], *request.settings.args)):
        return False
    return _PROXY_IS_OFF.search(await printed_by([*program, "features", "list"], request)) is not None


def without_proxy(request: CallRequest) -> dict[str, str]:
    """Return the variables that have bash and zsh forget the proxy, and then read the user's own start-up file.

    Codex ends a whole command, and drops its output, once the proxy refuses it anything, be it npm's look for an
    update. With no proxy, that one connection fails, as it does offline.
    """
    folder = private_directory(request.scratch / "shell")
    start_up_files = {"BASH_ENV": ("bash", "${BASH_ENV-}"), "ZDOTDIR": (".zshenv", "${ZDOTDIR-$HOME}/.zshenv")}
    for variable, (name, users_file) in start_up_files.items():
        before = request.environment.get(variable)
        restore = f"unset {variable}" if before is None else f"export {variable}={shlex.quote(before)}"
        script = f'{restore}{_UNSET_PROXIES}if [ -f "{users_file}" ]; then . "{users_file}"; fi\n'
        (folder / name).write_text(script, errors="surrogateescape")
    return {"BASH_ENV": str(folder / "bash"), "ZDOTDIR": str(folder)}
