"""Where settings and state live."""

import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    # The XDG specification has relative values ignored.
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def state_home() -> Path:
    chosen = os.environ.get("SYNCMILL_HOME")
    home = Path(chosen).expanduser() if chosen else _xdg("XDG_DATA_HOME", ".local/share") / "syncmill"
    return home.resolve()


def user_config() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config") / "syncmill" / "config.toml"
