"""What a model's answer must keep, and the shape that it must have."""

import re
from collections.abc import Sequence

from syncmill.sync.markdown import with_code_flags

# These route traffic or unlock access, and cannot be worked out again.
_IDENTIFIERS = re.compile(
    r"\b[a-z][a-z0-9+]{1,15}://[^\s`'\"<>)\]]*[^\s`'\"<>)\].,;:!?*]"
    r"|(?<![\w.-])(?:[a-z0-9-]{1,63}\.){1,8}(?:com|org|net|io|dev|ai|app|co|cloud|internal|local|lan|corp|edu|gov|eu|uk|de)\b"
    r"|\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b|\b\d{10,}\b"
    r"|\b(?![0-9a-f]{40}\b)(?=[\w-]{0,80}\d[\w-]{0,80}\d)(?=[\w-]{0,80}[A-Za-z])[A-Za-z0-9][\w-]{15,}"
)
_LETTERS_AND_DIGITS = re.compile(r"\b(?=\w{0,80}\d)(?=\w{0,80}[A-Za-z])\w+")
_IMPORT_BLOCK = re.compile(
    r"^(?:## Memories (?:imported )?from |<!-- (?:syncmill|agent-sync):|</?(?:imported|document)>)", re.MULTILINE
)


class UnusableAnswer(Exception):
    """A model's answer failed a check. `lost` has the identifiers that it dropped, if that is why."""

    def __init__(self, reason: str, lost: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.lost = lost


def require_identifiers(before: str, after: str, *, keep_all: bool = False) -> None:
    """Raise UnusableAnswer if an identifier was lost. With `keep_all`, code spans and words with digits count too."""
    wanted = _IDENTIFIERS.findall(before)
    if keep_all:
        wanted += [*re.findall(r"`([^`\n]+)`", before), *_LETTERS_AND_DIGITS.findall(before)]
    # As a whole word: DB_HOST is not kept by DB_HOST_2.
    kept = {*_IDENTIFIERS.findall(after), *re.findall(r"[\w-]+", after), *re.findall(r"\w+", after)}
    lost = []
    for identifier in dict.fromkeys(wanted):
        if identifier in kept:
            continue
        is_one_word = re.fullmatch(r"[\w-]+", identifier)
        if is_one_word or identifier not in after:
            lost.append(identifier)
    if lost:
        raise UnusableAnswer(f"it dropped {', '.join(lost[:5])}", lost[:200])


def answered_sections(answer: str) -> dict[str, str]:
    """Return the text under each `## ` heading. A title or a code fence around the whole is let pass."""
    if _IMPORT_BLOCK.search(answer):
        raise UnusableAnswer("it echoes an import block")
    answer = re.sub(r"\A```(?:markdown|md)?\n((?s:.*))\n```\Z", r"\1", answer)
    answer = re.sub(r"\A# .*\n\s*", "", answer)
    if not answer.startswith("## "):
        raise UnusableAnswer("its answer is not sections")
    sections: dict[str, list[str]] = {}
    for line, is_code in with_code_flags(answer):
        if line.startswith("## ") and not is_code:
            heading = line.removeprefix("## ").strip()
            if heading in sections:
                raise UnusableAnswer(f"it repeats the heading {heading}")
            sections[heading] = []
        sections[heading].append(line)
    return {heading: "\n".join(inside).strip() for heading, inside in sections.items()}
