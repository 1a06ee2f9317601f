"""A throw-away home and repository for the demo, which this process moves into."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import tomlkit

from syncmill.demo import sample
from syncmill.snapshots.store import IDENTITY
from syncmill.system import files
from syncmill.system.git import Git
from syncmill.system.places import config_file

_KEPT = ("PATH", "TERM", "LANG", "LC_ALL", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "TMPDIR", "LD_LIBRARY_PATH")


@contextmanager
def staged_sample() -> Iterator[Path]:
    """Create the sample project and work in it, with a scratch home and a nearly empty environment."""
    original = dict(os.environ)
    with files.scratch_directory() as home:
        os.environ.clear()
        os.environ.update({name: original[name] for name in _KEPT if name in original})
        os.environ.update(HOME=str(home), GIT_CONFIG_NOSYSTEM="1")
        try:
            _write_settings()
            with chdir(_create(files.private_directory(home / "sample"))):
                yield home / "sample"
        finally:
            os.environ.clear()
            os.environ.update(original)


def _write_settings() -> None:
    """Write the gate and the agents as the user's own settings, which need no approval."""
    settings = {
        "agent_priority": list(sample.AGENTS),
        "gate": {"commands": [shlex.join([sys.executable, "-B", "-m", "unittest"])]},
        "agents": {name: {"command": [sys.executable, "-I", sample.__file__, name]} for name in sample.SCRIPTS},
    }
    path = Path(config_file())
    files.private_directory(path.parent)
    path.write_text(tomlkit.dumps(settings), encoding="utf-8")


def _create(project: Path) -> Path:
    """Write the sample's files, and commit them to a new repository."""
    for name, text in sample.FILES.items():
        (project / name).write_text(text, encoding="utf-8")
    git = Git(project, IDENTITY)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    return project
