"""How Codex records, under `hooks.state` in its `config.toml`, that the user trusts a hook."""

import hashlib
import json
import re
from typing import Any

_DEFAULT_SECONDS = 600
_EVENTS_WITHOUT_MATCHER = ("Stop", "UserPromptSubmit")


def _label(event: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "_", event).lower()


def state_key(path: str, event: str, place: str) -> str:
    """Name a hook by its file, its event, and the places of its group and of itself, such as `0:1`."""
    return f"{path}:{_label(event)}:{place}"


def trusted_hash(event: str, matcher: object, handler: dict[str, Any]) -> str:
    """Work out the hash that Codex keeps of a plain command hook. It stops running one whose hash has changed."""
    hook = {
        "type": "command",
        "command": handler["command"],
        "timeout": handler.get("timeout") or _DEFAULT_SECONDS,
        "async": False,
    }
    if handler.get("statusMessage") is not None:
        hook["statusMessage"] = handler["statusMessage"]
    identity: dict[str, object] = {"event_name": _label(event), "hooks": [hook]}
    if matcher is not None and event not in _EVENTS_WITHOUT_MATCHER:
        identity["matcher"] = matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
