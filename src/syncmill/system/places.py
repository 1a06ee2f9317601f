"""Where settings and state live. The entry point uses it, so it does without pathlib."""

import os

PLACE_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


def is_relocated() -> bool:
    """AGENT_SYNC_HOME stands in for the whole home, so no other variable may lead back out of it."""
    return bool(os.environ.get("AGENT_SYNC_HOME"))


def home_directory() -> str:
    return os.path.abspath(os.environ.get("AGENT_SYNC_HOME") or os.path.expanduser("~"))


def _xdg(variable: str, default: str) -> str:
    # The XDG specification has relative values ignored.
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) and not is_relocated() else os.path.join(home_directory(), default)


def state_directory() -> str:
    default = os.path.join(_xdg("XDG_DATA_HOME", ".local/share"), "syncmill")
    return os.path.realpath(os.path.expanduser(os.environ.get("SYNCMILL_HOME") or default))


def config_file() -> str:
    return os.path.join(_xdg("XDG_CONFIG_HOME", ".config"), "syncmill", "config.toml")
