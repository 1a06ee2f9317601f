"""Scanning a text for secrets only the first time that it is seen, since the scanner is slow to load."""

from syncmill.sync.records import State, digest
from syncmill.sync.scanner import SecretScanner


class KnownScanner:
    """Remembers in the state which texts have no secret. A text that one plan does not ask about is forgotten."""

    def __init__(self, scanner: SecretScanner, state: State) -> None:
        self._scanner = scanner
        self._clean_before = state.scanned
        self._clean = state.scanned = set[str]()

    def lines(self, text: str) -> dict[int, str]:
        """Return the kind of secret on each line that has one, counting from 1."""
        known = digest(text)
        found = {} if known in self._clean_before or known in self._clean else self._scanner.lines(text)
        if not found:
            self._clean.add(known)
        return found
