"""Finding secrets before any text is shared. Only Kingfisher's offline scanner is used: its validator calls out."""

import os
from bisect import bisect
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from syncmill.state.project import open_home
from syncmill.system.files import private_directory
from syncmill.system.secrets import secret_spans

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner


class SecretScanner:
    """Scans text with our own patterns and with Kingfisher's rules, which are loaded at the first use."""

    @cached_property
    def _kingfisher(self) -> "Scanner":
        # Its rules take seconds to compile, and half a second to load after that.
        from kingfisher_sdk import Rules, Scanner

        cache = os.environ.get("KF_RULE_CACHE_DIR") or private_directory(open_home() / "scanner")
        return Scanner(Rules(cache_dir=cache))

    def lines(self, text: str) -> dict[int, str]:
        """Return the kind of secret on each line that has one, counting from 1."""
        if not text.strip():
            return {}
        line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        kinds = {}
        for start, end in secret_spans(text):
            for line in range(bisect(line_starts, start), bisect(line_starts, end) + 1):
                kinds[line] = "password or token"
        for found in self._kingfisher.scan(text.encode(errors="replace")):
            if found.visible:
                for line in range(found.location["line"], found.location["end_line"] + 1):
                    kinds[line] = found.rule_id.partition(".")[2]
        return kinds
