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
from syncmill.sync.targets import CANON, InstalledTarget
from syncmill.system.secrets import secret_spans

# The files that agent-sync wrote. It honours no tool's home variable.
_WRITTEN = {
    "claude": "~/.claude/CLAUDE.md",
    "codex": "~/.codex/AGENTS.md",
    "gemini": "~/.gemini/GEMINI.md",
    "qwen": "~/.qwen/QWEN.md",
    "opencode": "~/.config/opencode/AGENTS.md",
    "cursor": "~/.cursor/rules/best-practices.mdc",
    "windsurf": "~/.codeium/windsurf/memories/global_rules.md",
    "continue": "~/.continue/rules/best-practices.md",
    "amp": "~/.config/amp/AGENTS.md",
    "goose": "~/.config/goose/.goosehints",
    "copilot": "~/.copilot/copilot-instructions.md",
    "zed": "~/.config/zed/AGENTS.md",
    "junie": "~/.junie/AGENTS.md",
    "kiro": "~/.kiro/steering/agent-sync.md",
    "crush": "~/.config/crush/CRUSH.md",
    "roo": "~/.roo/rules/agent-sync.md",
    "cline": "~/Documents/Cline/Rules/agent-sync.md",
}
_STRAYS = (".agent-sync.", ".agent-sync-target.")
_ALWAYS = "---\nalwaysApply: true\n---\n"


class Handover(NamedTuple):
    """A change to one of agent-sync's files. None stands for no file."""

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
    """Works out the handovers, without writing. There are none unless agent-sync managed this home.

    agent-sync copied its canon over each tool's file, whose first text it saved as `.orig`. Before a model folded
    memories into the canon, it saved that as `.bak`.
    """

    def __init__(
        self, disk: Disk, settings: SyncSettings, places: Sequence[InstalledTarget], skipped: Collection[str]
    ) -> None:
        self._disk = disk
        self._skip_files = settings.skip_files
        self.notices: list[str] = []
        self.handovers: list[Handover] = []
        our_canon, *tools = places
        paths = [(name, disk.expand(path)) for name, path in _WRITTEN.items()]
        paths += [(tool.name, tool.file) for tool in tools if tool.installed and tool.name in _WRITTEN]
        if not any(self._may_have_traces(target, path) for target, path in [*paths, (CANON, our_canon.file)]):
            return

        self._canon = self._find_canon(our_canon.file if settings.source else None)
        self._files = self._read_files([(target, path) for target, path in paths if target not in skipped])
        self._originals = self._read_originals()
        with_canon = self._canon.target not in skipped
        strays = self._all_strays([*self._files, self._canon] if with_canon else self._files)
        self._before_model = self._read(self._canon.target, f"{self._canon.path}.bak")
        if not (strays or self._was_managed(with_canon=with_canon)):
            return
        self.handovers = [*self._hand_over_copies(), *strays]
        # The canon comes last, since the others are recognised by it if this is cut short.
        if with_canon:
            self.handovers += self._hand_over_canon()
        self.notices.append("remove any hook or timer that runs `agent sync`, or it will copy everything again")
        self._name_lost_links()

    def _name_lost_links(self) -> None:
        """Name the plain files that may have been links. agent-sync left no sign of which were."""
        replaced = [file.path for file in self._files if file.path in self._originals]
        if self._canon.text.is_marked:
            replaced.insert(0, self._canon.path)
        plain = [self._disk.short(path) for path in replaced if os.path.isfile(path) and not os.path.islink(path)]
        if plain:
            self.notices.append(
                "agent-sync replaced links with plain files. If any of these was a link into your dotfiles, restore "
                f"the link, or edits there will not reach its agent: {', '.join(plain)}"
            )

    def _may_have_traces(self, target: str, path: str) -> bool:
        """Take a quick look for signs of agent-sync, which spares nearly every sync the parsing."""
        with suppress(Unreadable):
            content = self._disk.read(path) or b""
            if (content and path.endswith("/agent-sync.md")) or b"agent-sync" in content or b"## Promoted" in content:
                return True
            if target in ("claude", CANON) and b"agent-sync" in (self._disk.read(f"{path}.bak") or b""):
                return True
        return self._disk.exists(f"{path}.orig") or any(self._strays(target, os.path.dirname(path)))

    def _read(self, target: str, path: str) -> _File | None:
        """Read a file, or return None if it is to be left alone."""
        if self._skip_files:
            names = (path, os.path.realpath(path))
            if any(matches(self._disk, name, self._skip_files) for name in names):
                return None
        with suppress(Unreadable, Damaged):
            content = self._disk.read(path)
            return _File(target, path, content, layers(content) if content else Layers())
        return None

    def _find_canon(self, source_path: str | None) -> _File:
        """agent-sync's canon: Claude's file, unless the configured source shows that it took that place."""
        claude_path = self._disk.expand(_WRITTEN["claude"])
        claude = self._read("claude", claude_path)
        source = self._read(CANON, source_path) if source_path else None
        if source and source.text.is_marked:
            return source
        if source and claude and is_mostly(source.text.own, words(claude.text.own)):
            return source
        return claude or _File("claude", claude_path, None, Layers())

    def _read_files(self, paths: Sequence[tuple[str, str]]) -> list[_File]:
        """Read the tools' files but for the canon. One that has several names is read under the first."""
        by_real_path = {os.path.realpath(path): (target, path) for target, path in reversed(paths)}
        by_real_path.pop(os.path.realpath(self._canon.path), None)
        files = [self._read(target, path) for target, path in reversed(by_real_path.values())]
        return [file for file in files if file]

    def _read_originals(self) -> dict[str, _File]:
        """Read the `.orig` of each file that has one, by that file's path."""
        originals = {}
        for file in self._files:
            original = self._read(file.target, f"{file.path}.orig")
            if original and original.content is not None:
                originals[file.path] = original
        return originals

    def _all_strays(self, files: Sequence[_File]) -> list[Handover]:
        targets = {os.path.dirname(file.path): file.target for file in files}
        strays: list[Handover] = []
        for folder, target in targets.items():
            strays += self._strays(target, folder)
        return strays

    def _strays(self, target: str, folder: str) -> Iterator[Handover]:
        """The removal of each temporary file that agent-sync left in a folder."""
        # Listed behind the stamp's back, as an agent's directory changes all the time.
        with suppress(OSError, Unreadable):
            for name in sorted(os.listdir(folder)):
                path = f"{folder}/{name}"
                if name.startswith(_STRAYS) and os.path.isfile(path) and not os.path.islink(path):
                    yield Handover(target, path, self._disk.read(path), None, "a stray temporary file")

    def _backups(self, *, with_canon: bool) -> list[_File]:
        backups = list(self._originals.values())
        if with_canon and self._before_model:
            backups.append(self._before_model)
        return backups

    def _starts_as_canon(self, file: _File) -> bool:
        canon = self._canon.text.own
        return bool(words(canon)) and file.text.own.startswith(canon.rstrip())

    def _is_copy(self, file: _File, known: Collection[str]) -> bool:
        """Whether a file is a copy of the canon, whose pieces are the known ones."""
        return file.text.is_marked or self._starts_as_canon(file) or is_mostly(file.text.own, known)

    def _was_managed(self, *, with_canon: bool) -> bool:
        """Whether the files prove that agent-sync wrote them.

        A person may copy their rules by hand, and a merge leaves an `.orig`, so one such pair proves nothing.
        """
        canon = self._canon.text
        has_state = self._disk.is_directory(self._disk.expand(FOLDER))
        was_folded = canon.promoted and not canon.ours and has_state
        if with_canon and (canon.is_marked or was_folded):
            return True
        backups = [file for file in self._backups(with_canon=with_canon) if not os.path.islink(file.path)]
        if any(file.text.is_marked for file in (*self._files, *backups)):
            return True
        copies = [file for file in self._files if self._starts_as_canon(file)]
        if any(file.path.endswith("/agent-sync.md") for file in copies):
            return True
        has_witness = any(file.text.promoted or file.path in self._originals for file in copies)
        return has_witness and (has_state or len(copies) > 1)

    def _appended(self, file: _File) -> str:
        """What a person added to the end of a file, which is where the promoted sections are."""
        in_others: set[str] = set()
        for other in (self._canon, *self._files):
            if other.path != file.path:
                in_others |= words(other.text.promoted)
        return appended(file.text.promoted, in_others)

    def _ever_in_canon(self) -> set[str]:
        """The pieces that the canon has, or once had.

        A hand edit is in one copy. What several have came from a canon that has since dropped it.
        """
        if not self._canon.text.own.strip():  # then the copies are all that is left of it
            return set()
        known = words(self._canon.text.own)
        for backup in self._backups(with_canon=True):
            known |= words(backup.text.head)
        counts: Counter[str] = Counter()
        for file in self._files:
            counts.update(words(file.text.head))
        return known | {piece for piece, count in counts.items() if count > 1}

    def _hand_over_copies(self) -> Iterator[Handover]:
        """Give each tool's file back its own rules in place of the canon, and then remove its `.orig`."""
        known = self._ever_in_canon()
        for file in self._files:
            original = self._originals.get(file.path)
            recovered = original.text.own if original else ""
            if original and self._is_copy(original, known):
                recovered = remainder(recovered, known)
            if self._is_copy(file, known):
                yield self._without_canon(file, recovered, known)
            elif missing := remainder(recovered, words(file.text.own)):
                text = joined(file.text.own, missing if file.text.own else recovered, file.text.ours)
                yield _rewritten(file, text, "gets back your own rules")
            if original and not os.path.islink(original.path):
                what = "your own rules, now back in use" if recovered else "an old canon"
                yield Handover(file.target, original.path, original.content, None, what, after=file.path)

    def _without_canon(self, file: _File, recovered: str, known: set[str]) -> Handover:
        """Reduce a copy of the canon to the rules recovered from its `.orig`, and what a person has added since."""
        own = file.text.own
        if self._starts_as_canon(file):
            # A line that was appended must not pass for the end of the canon's last paragraph.
            canon = self._canon.text.own.rstrip()
            own = f"{canon}\n{own[len(canon) :]}"
        added = joined(remainder(own, known | words(recovered)), self._appended(file))
        needs_front_matter = added and not recovered and file.path.endswith(".mdc")
        text = joined(_ALWAYS if needs_front_matter else "", recovered, added, file.text.ours)
        what = "a copy of the canon"
        if recovered or added:
            what += ", which gives way to your own rules"
        return _rewritten(file, text, what)

    def _hand_over_canon(self) -> Iterator[Handover]:
        """Take the imported memories out of the canon, and then remove its `.bak`."""
        canon = self._canon
        before = self._before_model
        short = self._disk.short(canon.path)
        own = canon.text.own
        if before and before.text.imported:
            own = _without_folded(own, before.text)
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


def _rewritten(file: _File, text: str, what: str) -> Handover:
    """Give a file this text. With none it is removed, unless it is a link."""
    stays = text or os.path.islink(file.path)
    new = text.encode(errors="surrogateescape") if stays else None
    return Handover(file.target, file.path, file.content, new, what)


def _without_folded(text: str, before: Layers) -> str:
    """Remove what a model took from the imported memories: pieces that it copied, and any with one of their secrets."""
    secrets = {before.imported[start:end] for start, end in secret_spans(before.imported)}
    memories = words(before.imported)
    own = words(before.own)

    def was_folded(piece: str) -> bool:
        if piece in own:
            return False
        return piece in memories or any(secret in piece for secret in secrets)

    return without_pieces(text, was_folded)
