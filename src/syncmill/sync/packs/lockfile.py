"""The lockfile, and the text that each pin stands for. Texts are saved first, so one write changes the packs."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.markdown import normalised
from syncmill.sync.packs.address import NAME, Pack
from syncmill.sync.packs.takeover import agent_syncs_packs
from syncmill.sync.records import digest
from syncmill.system import files
from syncmill.system.places import config_file, state_directory
from syncmill.system.problem import Problem, nearest

if TYPE_CHECKING:
    from syncmill.sync.writer import SyncWriter

Texts = dict[str, str]
"""The Markdown of a pack, by path."""
_Packs = dict[Annotated[str, msgspec.Meta(pattern=f"^{NAME}$")], Pack]


class Lockfile:
    """The pinned packs by name. Until the file exists, agent-sync's packs stand in for it."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.path = os.path.join(os.path.dirname(config_file()), "packs.lock")
        self._saved = Path(state_directory(), "sync", "packs")
        try:
            self._content = disk.read(self.path)
            self._text = decode(self._content or b"")
            self.packs: dict[str, Pack] = msgspec.convert(tomllib.loads(normalised(self._text)), _Packs)
        except (Unreadable, tomllib.TOMLDecodeError, msgspec.ValidationError) as fault:
            raise Problem(f"{disk.short(self.path)} cannot be read: {fault}", "Correct it, or delete it.") from None
        self._taken_over = agent_syncs_packs(disk) if self._content is None else {}
        self.packs |= {name: pack for name, (pack, _) in self._taken_over.items()}

    def _file_of(self, pack: Pack) -> Path:
        """Where the texts of a pinned pack are saved."""
        return self._saved / f"{digest(pack.url, pack.dir, pack.commit)}.json"

    def require(self, name: str) -> None:
        """Raise Problem unless there is a pack of this name."""
        if name not in self.packs:
            close = nearest(name, self.packs)
            raise Problem(f"there is no pack {name!r}", f"Did you mean `{close}`?" if close else "None is added yet.")

    def name_for(self, pack: Pack, wanted: str | None) -> str:
        """Choose the name to add a pack under. One that is already there keeps its own. Raises Problem on a clash."""
        own_names = [name for name, known in self.packs.items() if known.url == pack.url and known.dir == pack.dir]
        name = wanted or next(iter(own_names), pack.default_name)
        if name in own_names:
            return name
        if name in self.packs:
            raise Problem(f"another pack is called {name}", "Give this one a `--name`.")
        if own_names:
            raise Problem(f"that pack is already there as {own_names[0]}", "Remove it first, to rename it.")
        return name

    def texts(self, name: str) -> Texts | None:
        """A pack's texts, or None if this machine has not fetched the pinned commit."""
        if name in self._taken_over:
            _, texts = self._taken_over[name]
            if texts:
                return texts
        try:
            content = self._disk.read(str(self._file_of(self.packs[name])))
            return msgspec.json.decode(content or b"", type=Texts)
        except (Unreadable, msgspec.DecodeError):
            return None

    def save(self, writer: "SyncWriter", changed: Mapping[str, tuple[Pack, Texts] | None]) -> None:
        """Add or update these packs, and remove those that map to None. Comments and line ends stay."""
        import tomlkit

        from syncmill.sync.editors import toml_editor

        text = normalised(self._text)
        for name, change in changed.items():
            if change is None:
                text = toml_editor.delete(text, (name,))
        document = tomlkit.parse(text)
        packs = dict(self.packs)
        files.private_directory(self._saved)
        for name, change in {**self._taken_over, **changed}.items():
            if change is None:
                del packs[name]
                continue
            pack, texts = change
            packs[name] = pack
            if texts:
                files.replace(self._file_of(pack), msgspec.json.encode(texts))
                files.flush(self._file_of(pack))
            if name not in document:
                document[name] = msgspec.to_builtins(pack)
            elif pack.ref != self.packs[name].ref:
                document[name].update(ref=pack.ref, commit=pack.commit)
            else:
                document[name].update(commit=pack.commit)
        line_end = "\r\n" if "\r\n" in self._text else "\n"
        text = tomlkit.dumps(document).replace("\n", line_end)
        try:
            writer.replace(self.path, self._content, text.encode())
        except Problem as problem:
            raise Problem(f"cannot write {self._disk.short(self.path)}: {problem.cause}", "Try again.") from None
        in_use = {self._file_of(pack) for pack in packs.values()}
        for unused in set(self._saved.iterdir()) - in_use:
            files.remove(unused)

    def take_over(self, writer: "SyncWriter") -> None:
        """Write agent-sync's packs into a first lockfile."""
        if self._taken_over:
            self.save(writer, {})
