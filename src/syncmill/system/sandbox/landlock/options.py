"""What the Landlock program is told: where its command may read, write and connect."""

import os

COMPLAINT = "landlock: "
"""How the program's own error messages start."""


class Area:
    """A set of paths, given as folders that are in or out of it. The innermost one decides."""

    def __init__(self) -> None:
        self.verdicts: dict[str, bool] = {}

    def __contains__(self, path: str) -> bool:
        while path:
            if path in self.verdicts:
                return self.verdicts[path]
            path = path.rpartition("/")[0]
        return self.verdicts.get("/", False)

    def folders_above(self, verdict: bool) -> set[str]:
        """Return the folders that lead to a path with this verdict."""
        folders = set()
        for path in [path for path, its_verdict in self.verdicts.items() if its_verdict == verdict]:
            while path != "/":
                path = os.path.dirname(path)
                folders.add(path)
        return folders

    def mixed_folders(self) -> set[str]:
        """Return the folders of the area that hold something outside it."""
        return {folder for folder in self.folders_above(False) if folder in self}

    def whole_trees(self) -> set[str]:
        """Return the area as files and whole folders, since a right that Landlock gives has no exceptions."""
        mixed = self.mixed_folders()
        paths = {path for path, verdict in self.verdicts.items() if verdict}
        for folder in mixed:
            try:
                paths.update(os.path.join(folder, name) for name in os.listdir(folder))
            except OSError:
                continue
        return {path for path in paths - mixed if path in self}


class Options:
    """The program's command line: pairs of an option and its value, then `--`, and then the command."""

    def __init__(self, arguments: list[str]) -> None:
        self.readable = Area()
        self.readable.verdicts["/"] = True
        self.writable = Area()
        self.sockets = Area()
        """The Unix sockets that may be used, besides those that are writable."""
        self.stand_ins: dict[str, str] = {}
        """For some hidden files, the file that is read in its place."""
        self._next_replaced = ""
        self.has_network = True
        self.newest_abi: int | None = None
        self.ledger: str | None = None
        """The file in which to record what must be removed when the command has ended."""
        end = arguments.index("--")
        self.argv = arguments[end + 1 :]
        for option, value in zip(arguments[:end:2], arguments[1:end:2], strict=True):
            self._take(option, value)

    def _take(self, option: str, value: str) -> None:
        match option:
            case "--abi":
                self.newest_abi = int(value)
            case "--ledger":
                self.ledger = value
            case "--network":
                self.has_network = value != "loopback"
            case "--socket":
                self.sockets.verdicts[value] = True
            case "--for":
                self._next_replaced = value
            case "--stand-in":
                self.stand_ins[self._next_replaced] = value
            case "--read":
                self.readable.verdicts[value] = True
            case "--write":
                self.readable.verdicts[value] = True
                self.writable.verdicts[value] = True
            case "--keep" if os.path.lexists(value):
                self.writable.verdicts[value] = False
            case "--hide" if os.path.lexists(value):
                self.readable.verdicts[value] = False
                self.writable.verdicts[value] = False
