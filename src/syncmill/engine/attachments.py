"""The files that the user gave with a task. A run keeps copies among its logs, and each call is led to those."""

import mimetypes
import os
import re
import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from syncmill.agents.driver import Attachment, CallRequest, Quoted
from syncmill.engine.agent_context import AgentContext
from syncmill.state.project import ATTACHMENTS, attachments_in
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.text import path_name

MAX_MIB = 20
MAX_FILES = 20

# Lists the copies that a follow-up took over from the run that it continues.
_INHERITED = "attachments.inherited"
_NAME_MAX_CHARACTERS = 50
# The formats that every model with sight takes, by how their files begin.
_IMAGES = {
    "image/png": regex(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": regex(rb"\xff\xd8\xff"),
    "image/gif": regex(rb"GIF8[79]a"),
    "image/webp": regex(rb"RIFF....WEBP", re.DOTALL),
}
_SIGNATURE_BYTES = 12
_OTHER_IMAGES = (".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class AttachedFile(NamedTuple):
    """A file's content, under the name that agents know it by."""

    name: str
    content: bytes
    is_inherited: bool = False
    """It came with an earlier request, so a conversation that is resumed has had it."""


def gather(paths: Sequence[str], earlier_logs: Path | None = None) -> list[AttachedFile]:
    """Read the user's files, after those that an earlier run keeps. Refuse any that cannot be attached."""
    distinct = dict.fromkeys(paths)
    if len(distinct) > MAX_FILES:
        raise Problem(f"a task takes at most {MAX_FILES} attachments", "Attach fewer, or put them in the repository.")
    gathered = [file._replace(is_inherited=True) for file in kept_in(earlier_logs)] if earlier_logs else []
    room = MAX_MIB << 20
    for path in distinct:
        content = _read(path, room)
        room -= len(content)
        name = _free_name(os.path.basename(path), content, [file.name for file in gathered])
        gathered.append(AttachedFile(name, content))
    return gathered


def _read(path: str, most: int) -> bytes:
    shown = path_name(path)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise Problem(f"cannot attach {shown}: it is not a file", "Attach each file by itself.")
        with open(path, "rb") as file:
            content = file.read(most + 1)
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise Problem(f"cannot attach {shown}: {why}", "Name a file that you can read.") from None
    if len(content) > most:
        raise Problem(
            f"cannot attach {shown}: a task's attachments may take {MAX_MIB} MiB in all",
            "Attach a smaller file, or the part of it that matters.",
        )
    return content


def _free_name(original: str, content: bytes, taken: Sequence[str]) -> str:
    """Name a copy so that any CLI can mention it. CLIs know an image by its suffix, so that follows the content."""
    stem, suffix = os.path.splitext(re.sub(r"[^\w.-]+", "_", original))
    media_type = _image_type(content)
    if media_type and mimetypes.guess_type(f"file{suffix}")[0] != media_type:
        suffix = "." + media_type.removeprefix("image/")
    stem = stem[:_NAME_MAX_CHARACTERS].strip(".-") or "file"
    suffix = suffix[:10].rstrip(".")
    name = stem + suffix
    number = 1
    while name.casefold() in map(str.casefold, taken):
        number += 1
        name = f"{stem}-{number}{suffix}"
    return name


def _image_type(content: bytes) -> str | None:
    return next((media_type for media_type, start in _IMAGES.items() if start.match(content)), None)


def format_notices(attached: Sequence[AttachedFile]) -> list[str]:
    """Say of each file that is named like an image, and that no model takes as one, that it will not be seen."""
    return [
        f"{file.name} is not in PNG, JPEG, GIF or WebP format, so agents get it as a file, and no model sees it"
        for file in attached
        if file.name.lower().endswith((*_IMAGE_SUFFIXES, *_OTHER_IMAGES))
        and not (file.is_inherited or _image_type(file.content))
    ]


def keep(attached: Sequence[AttachedFile], logs: Path) -> None:
    """Write the copies among a run's logs, with which they are pruned."""
    if not attached:
        return
    folder = files.private_directory(files.private_directory(logs) / ATTACHMENTS)
    for file in attached:
        files.replace(folder / file.name, file.content)
        (folder / file.name).chmod(0o400)
    files.replace(logs / _INHERITED, "\n".join(file.name for file in attached if file.is_inherited).encode())


def kept_in(logs: Path) -> list[AttachedFile]:
    inherited = _inherited(logs)
    return [AttachedFile(path.name, path.read_bytes(), path.name in inherited) for path in attachments_in(logs)]


def _inherited(logs: Path) -> list[str]:
    listing = logs / _INHERITED
    return listing.read_text("utf-8").split("\n") if listing.exists() else []


def for_worker(logs: Path, context: AgentContext) -> list[AttachedFile]:
    """Return the files to send with a call. A worker remembers nothing, so it is told which ones the agent has had."""
    had = _had_by(context, logs)
    return [file._replace(is_inherited=file.name in had) for file in kept_in(logs)]


def _had_by(context: AgentContext, logs: Path) -> list[str]:
    """Name the files that an agent's conversation holds already. From this call on it holds them all."""
    had = [path.name for path in attachments_in(logs)] if context.has_attachments else _inherited(logs)
    context.has_attachments = True
    return had if context.conversation else []


def with_attachments(request: CallRequest, logs: Path, context: AgentContext) -> CallRequest:
    """Add a run's attachments to a call: named in its prompt, readable in its sandbox, and there for its driver."""
    copies = attachments_in(logs)
    if not copies:
        return request
    had = _had_by(context, logs)
    attachments = [Attachment(path, _media_type(path), is_new=path.name not in had) for path in copies]
    prompt = [
        *request.prompt,
        "The user attached these files. They lie outside the repository, and are no part of it unless you copy them:",
        Quoted("\n".join(map(str, copies))),
    ]
    return replace(request, prompt=prompt, attachments=attachments, sandbox=request.sandbox.showing([copies[0].parent]))


def _media_type(path: Path) -> str:
    with path.open("rb") as file:
        image_type = _image_type(file.read(_SIGNATURE_BYTES))
    guess = mimetypes.guess_type(path.name)[0]
    if guess is None or guess.startswith("image/"):
        guess = "application/octet-stream"
    return image_type or guess
