"""Loading the reporting hooks into Jest, Vitest and `node --test`."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

_HOOKS = Path(__file__).parent / "hooks" / "node"


def variables(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return the variables that load the hooks."""
    option = f"--require {_quoted(_HOOKS / 'preload.cjs')}"
    options = f"{environment.get('NODE_OPTIONS', '')} {option}"
    added = {"NODE_OPTIONS": options.lstrip(), "SYNCMILL_NODE_OPTION": option}
    search_path = environment.get("PATH", "")
    node = shutil.which("node", path=search_path)
    if node and os.pathsep not in str(folder):
        stand_in_folder = folder / "node-bin"
        _write_stand_in(stand_in_folder, node, option)
        added["SYNCMILL_NODE_BIN"] = str(stand_in_folder)
        added["PATH"] = f"{stand_in_folder}{os.pathsep}{search_path}"
    if Path(environment["SYNCMILL_WORKSPACE_DIR"], "pnpm-workspace.yaml").exists():
        # Otherwise `pnpm -r test` stops at the first package that fails. Newer versions read the second name.
        added |= {"npm_config_bail": "false", "pnpm_config_bail": "false"}
    return added


def _quoted(path: Path) -> str:
    """Quote a path as NODE_OPTIONS wants it, which is not as a shell does."""
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def _write_stand_in(folder: Path, node: str, option: str) -> None:
    """Write a `node` that loads the hooks even after a script has replaced NODE_OPTIONS."""
    settings = {"own_folder": str(folder), "usual_node": node, "option": option}
    lines = ["#!/bin/sh"]
    lines += [f"syncmill_{name}={shlex.quote(value)}" for name, value in settings.items()]
    lines.append((_HOOKS / "stand-in.sh").read_text("utf-8"))
    folder.mkdir(exist_ok=True)
    script = folder / "node"
    script.write_bytes(os.fsencode("\n".join(lines)))
    script.chmod(0o755)
