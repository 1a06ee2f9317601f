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
    @cached_property
    def _kingfisher(self) -> "Scanner":
        # Its rules take seconds to compile, and half a second to load after that.
        from kingfisher_sdk import Rules, Scanner

        cache = os.environ.get("KF_RULE_CACHE_DIR") or private_directory(open_home() / "scanner")
        return Scanner(Rules(cache_dir=cache))

    def lines(self, text: str) -> dict[int, str]:
        """The kind of secret on each line that has one, counting from 1."""
        if not text.strip():
            return {}
        starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        spans = [(bisect(starts, start), bisect(starts, end), "password or token") for start, end in secret_spans(text)]
        for found in self._kingfisher.scan(text.encode(errors="replace")):
            if found.visible:
                spans.append((found.location["line"], found.location["end_line"], found.rule_id.partition(".")[2]))
        return {line: kind for first, last, kind in spans for line in range(first, last + 1)}
