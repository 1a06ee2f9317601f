"""The lockfile, and the text that each pin stands for. Texts are saved first, so one write changes the packs."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec.structs import replace

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.markdown import normalised
from syncmill.sync.packs.address import NAME, Pack, parse_address
from syncmill.sync.records import digest
from syncmill.system import files
from syncmill.system.places import config_file, state_directory
from syncmill.system.problem import Problem
from syncmill.system.text import path_name

if TYPE_CHECKING:
    from syncmill.sync.scribe import Scribe

Texts = dict[str, str]
_Packs = dict[Annotated[str, msgspec.Meta(pattern=f"^{NAME}$")], Pack]
_AGENT_SYNC = "~/.config/agent-sync"


class Lockfile:
    """Until it exists, agent-sync's packs stand in for it."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.path = os.path.join(os.path.dirname(config_file()), "packs.lock")
        self._saved = Path(state_directory(), "sync", "packs")
        self._inherited: dict[str, Texts] = {}
        try:
            self._content = disk.read(self.path)
            self._text = decode(self._content or b"")
            self.packs: dict[str, Pack] = msgspec.convert(tomllib.loads(normalised(self._text)), _Packs)
        except (Unreadable, tomllib.TOMLDecodeError, msgspec.ValidationError) as fault:
            raise Problem(f"{disk.short(self.path)} cannot be read: {fault}", "Correct it, or delete it.") from None
        if self._content is None:
            self._inherit(disk.expand(_AGENT_SYNC))

    def _inherit(self, directory: str) -> None:
        path = f"{directory}/packs.lock"
        try:
            lines = [line for line in normalised(decode(self._disk.read(path) or b"")).split("\n") if line.strip()]
            for line in (line for line in lines if not line.startswith("#")):
                fields = line.strip().split("\t")
                if len(fields) != 4 or not re.fullmatch(NAME, fields[0]) or not re.fullmatch("[0-9a-f]+", fields[3]):
                    raise Unreadable("a line is not a name, repository, ref and commit, with tabs between")
                name, address, ref, commit = fields
                self.packs[name] = replace(parse_address(address), ref=ref or "HEAD", commit=commit)
                self._inherited[name] = self._files(f"{directory}/packs/{name}")
        except (Unreadable, Problem) as fault:
            raise Problem(f"{self._disk.short(path)} cannot be read: {fault}", "Correct it, or delete it.") from None

    def _files(self, folder: str) -> Texts:
        texts = {}
        for path in self._disk.find(folder, "*.md"):
            with suppress(Unreadable):
                if not os.path.islink(path):
                    texts[path_name(os.path.basename(path))] = normalised(decode(self._disk.read(path) or b""))
        return texts

    def _file_of(self, pack: Pack) -> Path:
        return self._saved / f"{digest(pack.url, pack.dir, pack.commit)}.json"

    def texts(self, name: str) -> Texts | None:
        """None if this machine has not fetched the pinned commit."""
        try:
            saved = self._inherited.get(name)
            return saved or msgspec.json.decode(
                self._disk.read(str(self._file_of(self.packs[name]))) or b"", type=Texts
            )
        except (Unreadable, msgspec.DecodeError):
            return None

    def save(self, scribe: "Scribe", changed: Mapping[str, tuple[Pack, Texts] | None]) -> None:
        """None removes a pack. Comments and line ends stay."""
        import tomlkit

        from syncmill.sync.mcp import toml_editor

        text = normalised(self._text)
        for name in (name for name, change in changed.items() if change is None):
            text = toml_editor.delete(text, (name,))
        document, packs = tomlkit.parse(text), dict(self.packs)
        inherited = {name: (self.packs[name], texts) for name, texts in self._inherited.items()}
        files.private_directory(self._saved)
        for name, change in {**inherited, **changed}.items():
            if change is None:
                del packs[name]
                continue
            packs[name], texts = change
            if texts:
                files.replace(self._file_of(packs[name]), msgspec.json.encode(texts))
                files.flush(self._file_of(packs[name]))
            if name not in document:
                document[name] = msgspec.to_builtins(packs[name])
            else:
                pin = {"ref": packs[name].ref} if packs[name].ref != self.packs[name].ref else {}
                document[name].update(pin, commit=packs[name].commit)
        text = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in self._text else "\n")
        try:
            scribe.replace(self.path, self._content, text.encode())
        except Problem as problem:
            raise Problem(f"cannot write {self._disk.short(self.path)}: {problem.cause}", "Try again.") from None
        for unused in set(self._saved.iterdir()) - set(map(self._file_of, packs.values())):
            files.remove(unused)

    def adopt(self, scribe: "Scribe") -> None:
        if self._inherited:
            self.save(scribe, {})
