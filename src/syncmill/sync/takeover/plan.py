"""What each file that agent-sync wrote should become. No record is kept: the plan removes its own evidence."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.instructions.projects import matches
from syncmill.sync.takeover.folder import FOLDER
from syncmill.sync.takeover.text import Layers, appended, is_mostly, joined, layers, remainder, without_pieces, words
from syncmill.sync.targets import BUILT_IN, CANON, InstalledTarget
from syncmill.system.secrets import secret_spans

_RULE_FILES = {
    "continue": "rules/best-practices.md",
    "cursor": "rules/best-practices.mdc",
    "kiro": "steering/agent-sync.md",
    "roo": "rules/agent-sync.md",
    "cline": "Rules/agent-sync.md",
}
# It honours no tool's home variable.
_WRITTEN = {
    each.name: f"{each.directory}/{_RULE_FILES.get(each.name, each.file)}"
    for each in BUILT_IN
    if each.name != "kimi-code"
}
_STRAYS = (".agent-sync.", ".agent-sync-target.")
_ALWAYS = "---\nalwaysApply: true\n---\n"


class Handover(NamedTuple):
    target: str
    path: str
    old: bytes | None
    new: bytes | None
    what: str
    after: str = ""
    """The file that must have been changed first."""


class _File(NamedTuple):
    target: str
    path: str
    content: bytes | None
    text: Layers


class Takeover:
    def __init__(
        self, disk: Disk, settings: SyncSettings, places: Sequence[InstalledTarget], skipped: Collection[str]
    ) -> None:
        self._disk, self._skip_files = disk, settings.skip_files
        self.notices: list[str] = []
        self.handovers: list[Handover] = []
        paths = [*((name, disk.expand(path)) for name, path in _WRITTEN.items())]
        paths += [(place.name, place.file) for place in places[1:] if place.installed and place.name in _WRITTEN]
        if not any(self._may_have_traces(*each) for each in (*paths, (CANON, places[0].file))):
            return
        claude = self._read(*paths[0])
        source = self._read(CANON, places[0].file) if settings.source else None
        is_moved = source and (source.text.is_marked or (claude and is_mostly(source.text.own, words(claude.text.own))))
        self._canon = (source if is_moved else claude) or _File("claude", paths[0][1], None, Layers())
        by_file = {os.path.realpath(path): (name, path) for name, path in reversed(paths) if name not in skipped}
        by_file.pop(os.path.realpath(self._canon.path), None)
        self._files = [file for each in reversed(by_file.values()) if (file := self._read(*each))]
        self._originals = {
            file.path: original
            for file in self._files
            if (original := self._read(file.target, f"{file.path}.orig")) and original.content is not None
        }
        canon = [] if self._canon.target in skipped else [self._canon]
        folders = {os.path.dirname(file.path): file.target for file in (*self._files, *canon)}
        strays = [stray for folder, target in folders.items() for stray in self._strays(target, folder)]
        self._before_model = self._read(self._canon.target, f"{self._canon.path}.bak")
        if strays or self._was_managed(with_canon=bool(canon)):
            # The canon comes last, since the others are recognised by it if this is cut short.
            self.handovers = [*self._copies(), *strays, *(self._own_canon() if canon else ())]
            self.notices.append("remove any hook or timer that runs `agent sync`, or it will copy everything again")

    def _may_have_traces(self, target: str, path: str) -> bool:
        """A quick look, which spares nearly every sync the parsing."""
        with suppress(Unreadable):
            content = self._disk.read(path) or b""
            if (content and path.endswith("/agent-sync.md")) or b"agent-sync" in content or b"## Promoted" in content:
                return True
            if target in ("claude", CANON) and b"agent-sync" in (self._disk.read(f"{path}.bak") or b""):
                return True
        return self._disk.exists(f"{path}.orig") or any(self._strays(target, os.path.dirname(path)))

    def _read(self, target: str, path: str) -> _File | None:
        """None for a file that is to be left alone."""
        if self._skip_files and any(
            matches(self._disk, each, self._skip_files) for each in (path, os.path.realpath(path))
        ):
            return None
        with suppress(Unreadable, Damaged):
            content = self._disk.read(path)
            return _File(target, path, content, layers(content) if content else Layers())
        return None

    def _strays(self, target: str, folder: str) -> Iterator[Handover]:
        # Listed behind the stamp's back, as an agent's directory changes all the time.
        with suppress(OSError, Unreadable):
            for path in (f"{folder}/{name}" for name in sorted(os.listdir(folder)) if name.startswith(_STRAYS)):
                if os.path.isfile(path) and not os.path.islink(path):
                    yield Handover(target, path, self._disk.read(path), None, "a stray temporary file")

    def _starts_as_canon(self, file: _File) -> bool:
        return bool(words(self._canon.text.own)) and file.text.own.startswith(self._canon.text.own.rstrip())

    def _was_managed(self, *, with_canon: bool) -> bool:
        """A person may copy their rules by hand, and a merge leaves an `.orig`, so one such pair proves nothing."""
        canon, has_state = self._canon.text, self._disk.is_directory(self._disk.expand(FOLDER))
        if with_canon and (canon.is_marked or (canon.promoted and not canon.ours and has_state)):
            return True
        saved = [*self._originals.values(), *filter(None, [self._before_model] * with_canon)]
        if any(file.text.is_marked for file in (*self._files, *(f for f in saved if not os.path.islink(f.path)))):
            return True
        copies = [*filter(self._starts_as_canon, self._files)]
        if any(file.path.endswith("/agent-sync.md") for file in copies):
            return True
        has_witness = any(file.text.promoted or file.path in self._originals for file in copies)
        return has_witness and (has_state or len(copies) > 1)

    def _appended(self, file: _File) -> str:
        """People add to the end of a file, which is where the promoted sections are."""
        others = (each for each in (self._canon, *self._files) if each.path != file.path)
        return appended(file.text.promoted, set[str]().union(*(words(each.text.promoted) for each in others)))

    def _is_copy(self, file: _File, canon: Collection[str]) -> bool:
        return file.text.is_marked or self._starts_as_canon(file) or is_mostly(file.text.own, canon)

    def _ever_in_canon(self) -> set[str]:
        """A hand edit is in one copy. What several have came from a canon that has since dropped it."""
        if not self._canon.text.own.strip():  # then the copies are all that is left of it
            return set()
        old = [*self._originals.values(), *filter(None, [self._before_model])]
        counts = Counter(each for file in self._files for each in words(file.text.head))
        return words(self._canon.text.own).union(
            *(words(file.text.head) for file in old), (each for each, number in counts.items() if number > 1)
        )

    def _copies(self) -> Iterator[Handover]:
        known, canon = self._ever_in_canon(), self._canon.text.own.rstrip()
        for file in self._files:
            original, own, recovered = self._originals.get(file.path), file.text.own, ""
            if original:
                recovered = original.text.own
                recovered = remainder(recovered, known) if self._is_copy(original, known) else recovered
            if self._is_copy(file, known):
                # A line that was appended must not pass for the end of the canon's last paragraph.
                own = f"{canon}\n{own[len(canon) :]}" if self._starts_as_canon(file) else own
                own = joined(remainder(own, known | words(recovered)), self._appended(file))
                front = _ALWAYS if own and not recovered and file.path.endswith(".mdc") else ""
                text = joined(front, recovered, own, file.text.ours)
                what = "a copy of the canon" + (", which gives way to your own rules" if recovered or own else "")
            elif missing := remainder(recovered, words(own)):
                text, what = joined(own, missing if own else recovered, file.text.ours), "gets back your own rules"
            else:
                text = what = ""
            if what:
                new = text.encode(errors="surrogateescape") if text or os.path.islink(file.path) else None
                yield Handover(file.target, file.path, file.content, new, what)
            if original and not os.path.islink(original.path):
                what = "your own rules, now back in use" if recovered else "an old canon"
                yield Handover(file.target, original.path, original.content, None, what, after=file.path)

    def _own_canon(self) -> Iterator[Handover]:
        canon, before = self._canon, self._before_model
        own, short = canon.text.own, self._disk.short(canon.path)
        if before and before.text.imported:
            imported = before.text.imported
            secrets = {imported[start:end] for start, end in secret_spans(imported)}
            memories, yours = words(imported), words(before.text.own)
            own = without_pieces(
                own, lambda piece: piece not in yours and (piece in memories or any(each in piece for each in secrets))
            )
            self.notices.append(
                f"agent-sync had a model fold memories into {short}. What it reworded cannot be told from your own "
                "text, so look there for facts of single projects"
            )
        if canon.text.promoted:
            self.notices.append(
                f"the sections of {short} that were promoted from claude or codex mix all projects, so they go. Their "
                f"memories are gathered again, except those in {FOLDER}/archive"
            )
        if canon.text.is_marked or canon.text.promoted or own != canon.text.own:
            new = joined(own, self._appended(canon), canon.text.ours).encode(errors="surrogateescape")
            yield Handover(canon.target, canon.path, canon.content, new, "loses the imported memories")
        if before and before.text.is_marked and not os.path.islink(before.path):
            yield Handover(canon.target, before.path, before.content, None, "an old canon", after=canon.path)
