"""Leading tools to copies of their settings without the secrets, since macOS cannot show one file as another."""

import os
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.policy import SandboxPolicy

# Each tool's variable for its settings, and where it looks without one.
_SETTINGS = {
    "GIT_CONFIG_GLOBAL": ("~/.gitconfig", "~/.config/git/config"),
    "NPM_CONFIG_USERCONFIG": ("~/.npmrc",),
    "PIP_CONFIG_FILE": ("~/.config/pip/pip.conf", "~/Library/Application Support/pip/pip.conf", "~/.pip/pip.conf"),
    "UV_CONFIG_FILE": ("~/.config/uv/uv.toml",),
    "GOENV": ("~/Library/Application Support/go/env",),
    "BUNDLE_USER_CONFIG": ("~/.bundle/config",),
    "CONDARC": ("~/.condarc",),
}


def stand_in_variables(policy: SandboxPolicy, folder: Path) -> dict[str, str]:
    """Write the stand-ins for hidden settings in a folder, and return the variables that name them."""
    variables = {}
    for variable, defaults in _SETTINGS.items():
        names = [os.environ[variable]] if os.environ.get(variable) else defaults
        paths = [Path(name).expanduser().resolve() for name in names]
        hidden = [path for path in paths if path in policy.hidden and path in policy.stand_ins]
        if hidden:
            copy = files.private_directory(folder) / variable.lower()
            copy.write_bytes(policy.stand_ins[hidden[0]])
            variables[variable] = str(copy)
    return variables
