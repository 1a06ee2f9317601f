"""Codex's home: what a confined call may change there, and the home that a text-only call gets."""

import re
import time
from pathlib import Path

from syncmill.agents.driver import CallRequest
from syncmill.agents.providers import read_settings
from syncmill.system.files import private_directory
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.home import Home, Relocation, RenewalLock

DATABASES = "syncmill-state"

_LOGIN = "auth.json"
_LOCK = RenewalLock("auth.lock", "flock")
_STATE = ("thread-writer-locks/", f"{DATABASES}/", "installation_id")
_TEMPORARY = (
    *("*.sqlite*", "tmp", ".tmp", "log", "shell_snapshots", "history.jsonl", "models_cache.json", "cache"),
    *(".auth-*", "auth.json.lock", ".sandbox_migration"),
)
_NOT_LENT = regex(
    r"AGENTS.*\.md|memories|skills|(archived_)?sessions|history\.jsonl|.*\.sqlite.*|log|\.?tmp", re.IGNORECASE
)
_DAY_SECONDS = 86400


def confined_home(request: CallRequest) -> Home:
    """Describe the home for a sandbox.

    Codex files the conversations of all projects together, by day. A call may add to the days on which it runs, and
    change only the conversation that it carries on.
    """
    home = request.folder("CODEX_HOME", ".codex")
    now = time.time()
    moments = (now, now + min(request.settings.timeout_seconds, _DAY_SECONDS))
    days = sorted({time.strftime("sessions/%Y/%m/%d/", time.localtime(moment)) for moment in moments})
    is_carried_on = request.resume and not request.fork and re.fullmatch(r"[\w-]+", request.resume.session)
    own = list(home.glob(f"sessions/*/*/*/*{request.resume.session}*")) if request.resume and is_carried_on else []
    others = [path for day in days for path in home.glob(f"{day}*") if path not in own]
    earlier = [str(path.relative_to(home)) for path in own if not path.is_symlink()]
    state = [*_STATE, *days, *(name for name in earlier if not name.startswith(tuple(days)))]
    if uses_keyring(home):
        # The keyring files a login under the path of the home, which therefore cannot move.
        return Home(home, [*state, _LOCK.name], [_LOGIN], _TEMPORARY, others)
    return Home(home, state, [_LOGIN], _TEMPORARY, others, _LOCK, Relocation("CODEX_HOME"))


def uses_keyring(home: Path) -> bool:
    """True if Codex keeps its login in the system's keyring, and not in a file."""
    store = read_settings(home / "config.toml").get("cli_auth_credentials_store")
    return store in ("keyring", "auto") and not (home / _LOGIN).exists()


def home_without_instructions(request: CallRequest) -> Path:
    """Make a home of links to the user's own, without the instructions.

    No setting keeps the global AGENTS.md out. A copy of the login would spend the user's refresh token.
    """
    real = request.folder("CODEX_HOME", ".codex")
    home = private_directory(request.scratch / "codex-home")
    names = {path.name for path in real.glob("*") if not _NOT_LENT.fullmatch(path.name)}
    if _LOGIN in names:
        names.add(_LOCK.name)  # Codex creates the real one through the link
    for name in names:
        (home / name).symlink_to(real / name)
    return home
