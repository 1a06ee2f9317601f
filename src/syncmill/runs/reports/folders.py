"""The folders that records are saved in. Their directory may be shared, so each has a tag that says whose it is."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from syncmill.config.integration import IntegrationSettings
from syncmill.model import Run
from syncmill.state.project import open_home
from syncmill.system import files

ENVELOPE = "envelope.json"
TRACE = "trace.otlp.json"

_TAG = ".syncmill-run"
_OUR_FILES = re.compile(
    r"\.syncmill-(run|[0-9a-f]+\.tmp)"
    r"|envelope\.json|trace(-\d+)?\.otlp\.json|control-plan\.json|preflight-\d+-\d+\.json"
)


class _Tag(msgspec.Struct):
    project: str
    """Its id is random, and so tells this state home from another person's too."""
    folder: str
    created: float


def reports_directory(settings: IntegrationSettings) -> Path:
    return Path(os.path.expanduser(settings.report.runs_dir or open_home() / "runs"))


def traces_directory(settings: IntegrationSettings) -> Path:
    return Path(os.path.expanduser(settings.trace.dir or reports_directory(settings)))


def folder_for(directory: Path, run: Run) -> Path:
    """Find or make a run's folder.

    It is named by the run's id, unless something else has that name: ids are short, and come round again.
    """
    directory.mkdir(parents=True, exist_ok=True)
    for name in (run.id, f"{run.id}-{round(run.created * 1000)}"):
        folder = directory / name
        tag = _Tag(run.project, name, run.created)
        try:
            folder.mkdir()
        except FileExistsError:
            if _tag(folder) != tag:
                continue
        files.replace(folder / _TAG, msgspec.json.encode(tag))
        return folder
    raise FileExistsError(f"{folder} is something else's")


def save(path: Path, document: object) -> None:
    files.replace(path, (json.dumps(document, indent=2) + "\n").encode())


def _tag(folder: Path) -> _Tag | None:
    with suppress(OSError, ValueError):
        if not folder.is_symlink() and (folder / _TAG).is_file():
            return msgspec.json.decode(files.tail(folder / _TAG, 1000), type=_Tag)
    return None


def _provably_ours(directory: Path, project: str) -> Iterator[tuple[float, Path]]:
    """Find the project's folders, each with the time when it was saved.

    A copy, or a folder that someone has added to, is left out.
    """
    for folder in directory.iterdir():
        tag = _tag(folder)
        if tag and tag.project == project and tag.folder == folder.name:
            with suppress(OSError):  # another run may be removing it
                if all(_OUR_FILES.fullmatch(path.name) and path.is_file() for path in folder.iterdir()):
                    yield (folder / _TAG).stat().st_mtime, folder


def retain(latest: Path, project: str, keep: int) -> None:
    """Keep this many of the project's folders beside `latest`, which is one of them and always stays."""
    newest_first = sorted(_provably_ours(latest.parent, project), reverse=True)
    others = [folder for _, folder in newest_first if folder != latest]
    for folder in others[max(keep - 1, 0) :]:
        with suppress(OSError):
            # The tag goes last, so that what a crash leaves can still be proved ours.
            for path in sorted(folder.iterdir(), key=lambda path: path.name == _TAG):
                if _OUR_FILES.fullmatch(path.name):
                    path.unlink()
            folder.rmdir()
