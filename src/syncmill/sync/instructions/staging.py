"""`gather` and `apply`: editing every agent's files in one directory."""

import os
from pathlib import Path

import msgspec

from syncmill.sync import block
from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.records import digest
from syncmill.sync.writer import SyncWriter
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name

_MANIFEST = ".syncmill-manifest.json"


class Staged(msgspec.Struct, frozen=True):
    source: str
    digest: str
    """Of the text as it was staged, which tells an edit here from one in the store."""


def _own_text(plan: SyncPlan, path: str) -> bytes | None:
    """A file without our block."""
    file = plan.gatherer.file(path)
    return None if file.content is None else block.without_block(file.parts, plan.state.written.get(path)).encode()


def _stageable(plan: SyncPlan) -> list[str]:
    return [
        path
        for path in plan.gatherer.gathered
        if os.path.isabs(path) and path not in plan.state.archived and path == path_name(path)
    ]


def _read_manifest(directory: Path) -> dict[str, Staged]:
    try:
        return msgspec.json.decode((directory / _MANIFEST).read_bytes(), type=dict[str, Staged])
    except (OSError, ValueError):
        raise Problem(
            f"{directory} has no usable manifest", "Make the directory with `syncmill sync gather`."
        ) from None


def _write_manifest(directory: Path, manifest: dict[str, Staged]) -> None:
    files.replace(directory / _MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))


def _edited(directory: Path, manifest: dict[str, Staged]) -> dict[str, bytes | None]:
    """The staged files that were changed, or deleted."""
    if unsafe := [
        name
        for name in manifest
        if name != os.path.basename(name) or name[:1] in ("", ".") or (directory / name).is_symlink()
    ]:
        raise Problem(
            f"the manifest leads out of {directory}: {name_some(unsafe)}", "Nothing was changed. Gather again."
        )
    contents = {name: (directory / name).read_bytes() if (directory / name).exists() else None for name in manifest}
    return {
        name: content
        for name, content in contents.items()
        if content is None or digest(content) != manifest[name].digest
    }


def stage(plan: SyncPlan, directory: Path) -> list[str]:
    """A file with a secret in it is not copied."""
    if directory.exists() and any(directory.iterdir()):
        if not (directory / _MANIFEST).exists():
            raise Problem(f"{directory} has other files in it", "Name a new or empty directory.")
        earlier = _read_manifest(directory)
        if edited := [name for name, content in _edited(directory, earlier).items() if content is not None]:
            raise Problem(
                f"{directory} has edits that are not applied: {name_some(edited)}", "Apply them, or delete those files."
            )
        for name in earlier:
            (directory / name).unlink(missing_ok=True)
    # It holds every project's facts, and may well lie in a repository.
    (files.private_directory(directory) / ".gitignore").write_text("*\n")
    manifest: dict[str, Staged] = {}
    for path in _stageable(plan):
        text, source = _own_text(plan, path), plan.gatherer.sources[path]
        if text and text.strip() and not (source.held_back or plan.scanner.lines(text.decode())):
            name = first = "__".join([source.origin, *(part.lstrip(".") for part in Path(path).parts[-2:])])[-200:]
            clashes = 1
            while name in manifest or os.path.lexists(directory / name):
                name = f"{(clashes := clashes + 1)}__{first}"
            (directory / name).touch(0o600)
            (directory / name).write_bytes(text)
            manifest[name] = Staged(path, digest(text))
    _write_manifest(directory, manifest)
    return list(manifest)


def push_back(plan: SyncPlan, directory: Path, writer: SyncWriter | None) -> tuple[list[str], list[str]]:
    """Write staged edits to their files; with no writer, only say which. Return those, and a line on each refusal."""
    manifest = _read_manifest(directory)
    pushed, refused, known = [], [], set(_stageable(plan))
    for name, content in _edited(directory, manifest).items():
        path = manifest[name].source
        try:
            now = _own_text(plan, path) if path in known else None
            if path not in known and (content is not None or os.path.lexists(path)):
                raise Problem("it is not, or no longer, a file that is gathered", "")
            if now != content:
                if now is None or digest(now) != manifest[name].digest:
                    raise Problem("it has changed since it was staged", "")
                _write(plan, path, content, writer)
                pushed.append(path)
        except (Problem, Unreadable) as fault:
            refused.append(f"{name} is not applied to {plan.disk.short(path)}: {fault}")
            continue
        if content is None:
            del manifest[name]
        else:
            manifest[name] = Staged(path, digest(content))
    if writer:
        _write_manifest(directory, manifest)
    return pushed, refused


def _write(plan: SyncPlan, path: str, content: bytes | None, writer: SyncWriter | None) -> None:
    file, text = plan.gatherer.file(path), decode(content or b"")
    if file.parts.block:
        written = plan.state.written.get(path)
        text = text.rstrip("\r\n") and text + block.line_end_of(text) * (
            written.padding if written and text.endswith("\n") else 2
        )
        content = (text + file.parts.block).encode()
    if writer and file.content is not None:
        writer.back_up(f"{path}.before-apply", file.content)
        writer.replace(path, file.content, content)
