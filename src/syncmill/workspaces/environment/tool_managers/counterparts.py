"""Which path a workspace has in place of one that the user has trusted."""

import os
from pathlib import Path
from typing import NamedTuple

from syncmill.workspaces.environment.redirect import Redirect


class Counterparts(NamedTuple):
    """Pairs the checkout with a workspace, and each folder above the one with that above the other."""

    root: Path
    directory: Path
    place: Path
    """The last folder above the workspace that mirrors one of the user's."""
    redirect: Redirect

    def of(self, path: Path) -> Path | None:
        """Return the counterpart of a path in the checkout, or of a folder above it."""
        if located := self.redirect.locate(str(path)):
            return self.redirect.moved(located)
        real = Path(os.path.realpath(path))
        for theirs, ours in zip(self.root.parents, self.directory.parents, strict=False):
            if theirs == real and ours.is_relative_to(self.place):
                return ours
        return None

    def of_file(self, path: Path) -> Path | None:
        """Return the counterpart of a file by that of its folder, since the file itself may be a link."""
        folder = self.of(path.parent)
        return folder / path.name if folder else None

    def of_tree(self, path: Path) -> Path | None:
        """Return the counterpart of a folder that is trusted with all that is in it."""
        if self.root.is_relative_to(os.path.realpath(path)):
            return self.of(path) or self.place
        return self.of(path)
