"""Loading the reporting hooks into pytest and unittest.

Python finds the hooks through PYTHONPATH. A script may well replace that, as in `PYTHONPATH=src pytest`, so there are
two more ways in: launchers for the programs that are started by name, and a start-up file in the workspace's own
virtual environment. If none of them reaches a runner, it runs as usual and reports nothing.
"""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_HOOKS = str(Path(__file__).with_name("hooks") / "python")
_PROGRAMS = [
    *"python python3 pytest py.test coverage django-admin tox uv poetry pdm pipenv hatch".split(),
    *(f"python3.{minor}" for minor in range(6, 20)),
]
# A launcher leaves PATH first. Otherwise a version manager that searches PATH for Python would start it again.
_LAUNCHER = """\
#!/bin/sh
_launchers={launchers}:
_hooks={hooks}
case $PATH in
    *"$_launchers"*) PATH=${{PATH%%"$_launchers"*}}${{PATH#*"$_launchers"}} ;;
esac
case :$PYTHONPATH: in
    *:"$_hooks":*) ;;
    *) export PYTHONPATH="$_hooks${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac
exec {program} "$@"
"""
_STARTUP_FILE = "syncmill_reports.pth"
_STARTUP_LINE = (
    f"import os, sys; sys.path.append({_HOOKS!a}); "
    "os.path.isdir(sys.path[-1]) and __import__('syncmill_reports'); sys.path.pop()\n"
)


def variables(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return the variables that load the hooks, and write the files that do. Call `clean_up` after the command."""
    search_path = environment.get("PATH") or os.defpath
    launchers = folder / "python-launchers"
    _write_launchers(launchers, search_path)
    _write_startup_files(Path(environment["SYNCMILL_WORKSPACE_DIR"]))
    python_path = [_HOOKS, os.path.join(_HOOKS, "without_site")]
    if environment.get("PYTHONPATH"):
        python_path.append(environment["PYTHONPATH"])
    return {"PYTHONPATH": os.pathsep.join(python_path), "PATH": f"{launchers}{os.pathsep}{search_path}"}


def clean_up(workspace: Path) -> None:
    """Remove the start-up files. A virtual environment that has changed would be copied again."""
    for path in _startup_files(workspace):
        with suppress(OSError):
            path.unlink()


def _write_launchers(launchers: Path, search_path: str) -> None:
    """Write a script for each installed program that puts the hooks back on PYTHONPATH and then becomes it."""
    launchers.mkdir(exist_ok=True)
    for name in _PROGRAMS:
        program = shutil.which(name, path=search_path)
        if not program or not os.path.isabs(program):
            continue
        script = _LAUNCHER.format(
            launchers=shlex.quote(str(launchers)), hooks=shlex.quote(_HOOKS), program=shlex.quote(program)
        )
        (launchers / name).write_bytes(os.fsencode(script))
        (launchers / name).chmod(0o755)


def _write_startup_files(workspace: Path) -> None:
    for path in _startup_files(workspace):
        with suppress(OSError):
            # A link that a candidate left under this name must not be written through.
            path.unlink(missing_ok=True)
            path.write_text(_STARTUP_LINE, encoding="ascii")


def _startup_files(workspace: Path) -> Iterator[Path]:
    """Yield the start-up file's place in each virtual environment that belongs to the workspace alone."""
    for name in (".venv", "venv"):
        for packages in (workspace / name).glob("lib/python3*/site-packages"):
            if packages.resolve().is_relative_to(workspace.resolve()):
                yield packages / _STARTUP_FILE
