"""Where settings and state live. The entry point uses it, so it does without pathlib."""

import os

PLACE_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
VISIBLE_POOL = "syncmill-workspaces"
"""The folder in the home that holds workspaces' files, if the state home lies under a dot-folder."""


def is_relocated() -> bool:
    """True if AGENT_SYNC_HOME takes the place of the home. No other variable may then lead back out of it."""
    return bool(os.environ.get("AGENT_SYNC_HOME"))


def home_directory() -> str:
    return os.path.abspath(os.environ.get("AGENT_SYNC_HOME") or os.path.expanduser("~"))


def _xdg(variable: str, default: str) -> str:
    # The XDG specification has relative values ignored.
    value = os.environ.get(variable, "")
    if os.path.isabs(value) and not is_relocated():
        return value
    return os.path.join(home_directory(), default)


def state_directory() -> str:
    """Return the state home, which holds the database, the stores and the workspaces."""
    default = os.path.join(_xdg("XDG_DATA_HOME", ".local/share"), "syncmill")
    return os.path.realpath(os.path.expanduser(os.environ.get("SYNCMILL_HOME") or default))


def config_file() -> str:
    """Return the path of the user's own settings file."""
    return os.path.join(_xdg("XDG_CONFIG_HOME", ".config"), "syncmill", "config.toml")
