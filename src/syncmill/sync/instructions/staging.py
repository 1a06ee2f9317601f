"""`gather` and `apply`: editing every agent's files in one directory."""

import os
from collections.abc import Collection
from pathlib import Path

import msgspec

from syncmill.sync import block
from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.exposure import Exposure
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.records import Written, digest
from syncmill.sync.writer import SyncWriter
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name

_MANIFEST = ".syncmill-manifest.json"


class Staged(msgspec.Struct, frozen=True):
    """The manifest's record of one staged file."""

    source: str
    digest: str
    """Of the text as it was staged, which tells an edit here from one in the store."""


def _own_text(plan: SyncPlan, path: str) -> bytes | None:
    """Return a file without our block, or None if it is absent."""
    file = plan.gatherer.file(path)
    if file.content is None:
        return None
    return block.without_block(file.parts, plan.state.written.get(path)).encode()


def _stageable(plan: SyncPlan) -> list[str]:
    """List the gathered sources that are live files, with names that the manifest can hold."""
    live_files = [path for path in plan.gatherer.gathered if os.path.isabs(path) and path not in plan.state.archived]
    return [path for path in live_files if path == path_name(path)]


def _read_manifest(directory: Path) -> dict[str, Staged]:
    try:
        return msgspec.json.decode((directory / _MANIFEST).read_bytes(), type=dict[str, Staged])
    except (OSError, ValueError):
        raise Problem(
            f"{directory} has no usable manifest", "Make the directory with `syncmill sync gather`."
        ) from None


def _write_manifest(directory: Path, manifest: dict[str, Staged]) -> None:
    files.replace(directory / _MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))


def _leads_out(directory: Path, name: str) -> bool:
    is_plain_name = bool(name) and name == os.path.basename(name) and not name.startswith(".")
    return not is_plain_name or (directory / name).is_symlink()


def _edited(directory: Path, manifest: dict[str, Staged]) -> dict[str, bytes | None]:
    """Return the content of each staged file that was changed, and None for each that was deleted."""
    unsafe = [name for name in manifest if _leads_out(directory, name)]
    if unsafe:
        raise Problem(
            f"the manifest leads out of {directory}: {name_some(unsafe)}", "Nothing was changed. Gather again."
        )
    edited = {}
    for name, staged in manifest.items():
        file = directory / name
        content = file.read_bytes() if file.exists() else None
        if content is None or digest(content) != staged.digest:
            edited[name] = content
    return edited


def stage(plan: SyncPlan, directory: Path) -> list[str]:
    """Copy the gathered files to a directory, and return their names there. A file with a secret is not copied."""
    if Exposure(plan.disk).of(str(directory)).is_tracked:
        raise Problem(f"git tracks files in {directory}", "Name another directory: what is staged is private.")
    if directory.exists() and any(directory.iterdir()):
        _clear_earlier(directory)
    # It holds every project's facts, and may well lie in a repository.
    (files.private_directory(directory) / ".gitignore").write_text("*\n")
    manifest: dict[str, Staged] = {}
    for path in _stageable(plan):
        text = _own_text(plan, path)
        if not text or not text.strip():
            continue
        source = plan.gatherer.sources[path]
        if source.held_back or plan.scanner.lines(text.decode()):
            continue
        name = _free_name(directory, source.origin, path, manifest)
        (directory / name).touch(0o600)
        (directory / name).write_bytes(text)
        manifest[name] = Staged(path, digest(text))
    _write_manifest(directory, manifest)
    return list(manifest)


def _clear_earlier(directory: Path) -> None:
    """Remove what an earlier `gather` staged. Raises Problem if that would lose anything."""
    if not (directory / _MANIFEST).exists():
        raise Problem(f"{directory} has other files in it", "Name a new or empty directory.")
    earlier = _read_manifest(directory)
    edited = [name for name, content in _edited(directory, earlier).items() if content is not None]
    if edited:
        raise Problem(
            f"{directory} has edits that are not applied: {name_some(edited)}", "Apply them, or delete those files."
        )
    for name in earlier:
        (directory / name).unlink(missing_ok=True)


def _free_name(directory: Path, origin: str, path: str, taken: Collection[str]) -> str:
    """Name a staged file after its agent, its folder and itself, with a number in front if that is taken."""
    parts = [part.lstrip(".") for part in Path(path).parts[-2:]]
    wanted = "__".join([origin, *parts])[-200:]
    name = wanted
    number = 1
    while name in taken or os.path.lexists(directory / name):
        number += 1
        name = f"{number}__{wanted}"
    return name


def push_back(plan: SyncPlan, directory: Path, writer: SyncWriter | None) -> tuple[list[str], list[str]]:
    """Write staged edits to their files; with no writer, only say which. Return those, and a line on each refusal."""
    manifest = _read_manifest(directory)
    known = set(_stageable(plan))
    pushed = []
    refused = []
    for name, content in _edited(directory, manifest).items():
        path = manifest[name].source
        try:
            if _needs_write(plan, manifest[name], content, is_gathered=path in known):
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


def _needs_write(plan: SyncPlan, staged: Staged, content: bytes | None, *, is_gathered: bool) -> bool:
    """True unless the file already is as it was edited. Raises Problem if it may not be written."""
    if not is_gathered:
        if content is not None or os.path.lexists(staged.source):
            raise Problem("it is not, or no longer, a file that is gathered", "")
        return False
    current = _own_text(plan, staged.source)
    if current == content:
        return False
    if current is None or digest(current) != staged.digest:
        raise Problem("it has changed since it was staged", "")
    return True


def _write(plan: SyncPlan, path: str, content: bytes | None, writer: SyncWriter | None) -> None:
    """Replace a file's own text, after a backup. Our block stays, at its end."""
    file = plan.gatherer.file(path)
    text = decode(content or b"")
    if file.parts.block:
        content = (_padded(text, plan.state.written.get(path)) + file.parts.block).encode()
    if writer and file.content is not None:
        writer.back_up(f"{path}.before-apply", file.content)
        writer.replace(path, file.content, content)


def _padded(text: str, written: Written | None) -> str:
    """Add the line ends that stand between a file's own text and our block."""
    if not text.rstrip("\r\n"):
        return ""
    padding = written.padding if written and text.endswith("\n") else 2
    return text + block.line_end_of(text) * padding
