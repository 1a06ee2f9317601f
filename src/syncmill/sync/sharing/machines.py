"""What a plan has from the user's other machines and for them: through repository blocks, and the shared folder."""

import shlex
from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Exposure
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.records import State, plain
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.sharing.exchange import Exchange, is_of_user
from syncmill.sync.targets import InstalledTarget
from syncmill.sync.tracked.blocks import RepositoryBlocks
from syncmill.system.text import path_name


class Machines:
    """Takes in the edits that came through git. Those made on this machine are read after them, and so win."""

    def __init__(
        self,
        disk: Disk,
        settings: SyncSettings,
        exposure: Exposure,
        state: State,
        gatherer: Gatherer,
        scanner: SecretScanner,
    ) -> None:
        known_scanner = KnownScanner(scanner, state)
        self._disk = disk
        self._settings = settings
        self._state = state
        self._gatherer = gatherer
        self._former_sources = set(state.sources)
        self.exchange = Exchange(disk, settings, state, known_scanner)
        self.blocks = RepositoryBlocks(disk, exposure, state, gatherer, known_scanner)

    def take_in(
        self, tools: Sequence[InstalledTarget], without_channel: Collection[str], skipped: Collection[str]
    ) -> set[str]:
        """Bring other machines' edits into the state, once its sources are recorded.

        Return the deletions that a source's new lines do not undo. A line is not written again just because it has
        come with the same pull, or because this machine reads its file for the first time.
        """
        state = self._state
        deleted_before = set(state.deleted)
        self.blocks.read(tools, without_channel, self.exchange.rules_folder, skipped)
        self.exchange.take_in()
        self.blocks.take_in()

        first_read = set[str]()
        for name, source in self._gatherer.sources.items():
            if path_name(name) not in self._former_sources:
                first_read.update(entry.id for entry in source.entries)
        shared = self.blocks.deleted.union(state.sharing.seen)
        return (state.deleted - deleted_before) | (first_read & shared)

    @property
    def _should_suggest_folder(self) -> bool:
        """True if an edit stays on this machine though the user's files are in git, and they have not been told."""
        state = self._state
        if self._settings.shared or state.sharing.was_suggested or not self.blocks.source_repositories:
            return False
        in_blocks = {plain(entry.text) for block in self.blocks.blocks.values() for entry in block.typed}
        has_typed = any(not entry.project and plain(entry.text) not in in_blocks for entry in state.typed)
        has_deleted = any(map(is_of_user, state.deleted - self.blocks.deleted)) and not self.blocks.blocks
        return has_typed or has_deleted

    @cached_property
    def _pulled_folder(self) -> str:
        """A folder in the dotfiles that other machines share through, if this one does not and has not been told."""
        if self._settings.shared or self._state.sharing.mentioned:
            return ""
        folders = (folder for files in self.blocks.source_repositories for folder in files.shared_folders())
        return next((path_name(self._disk.short(folder)) for folder in folders), "")

    def note_suggestion(self) -> None:
        """Record that the user is being told of the shared folder, so that they are told only once."""
        if self._pulled_folder:
            self._state.sharing = replace(self._state.sharing, mentioned=self._pulled_folder)
        elif self._should_suggest_folder:
            self._state.sharing = replace(self._state.sharing, was_suggested=True)

    @property
    def notices(self) -> list[str]:
        notices = [*self.exchange.notices, *self.blocks.notices]
        if folder := self._pulled_folder:
            word = f"~/{shlex.quote(folder[2:])}" if folder.startswith("~/") else shlex.quote(folder)
            notices.append(f"another machine shares through {folder}; to join it: `syncmill sync share {word}`")
        elif self._should_suggest_folder:
            notices.append("your edits in blocks stay on this machine; `syncmill sync share DIR` has git carry them")
        return notices
