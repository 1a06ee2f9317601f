"""Loading the reporting hooks into Go and Cargo.

Neither takes plugins, so a stand-in of the same name goes first on PATH. See `hooks/compiled`.
"""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

_HOOKS = Path(__file__).parent / "hooks" / "compiled"


def variables(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return the variables that load the hooks, for those of the two programs that are installed."""
    path = environment.get("PATH", os.defpath)
    programs = [name for name in ("go", "cargo") if shutil.which(name, path=path)]
    stand_ins = folder / "stand-ins"
    if not programs or os.pathsep in str(stand_ins):
        return {}
    try:
        stand_ins.mkdir(exist_ok=True)
        for name in programs:
            # Unlike a copy, a link can be run from a folder that is mounted noexec.
            (stand_ins / name).unlink(missing_ok=True)
            (stand_ins / name).symlink_to(_HOOKS / "stand_in.sh")
    except OSError:
        return {}
    if not os.access(stand_ins / programs[0], os.X_OK):
        return {}
    return {
        "PATH": f"{stand_ins}{os.pathsep}{path}",
        "SYNCMILL_COMPILED_HOOKS": str(_HOOKS),
        "SYNCMILL_COMPILED_PYTHON": sys.executable,
    }
