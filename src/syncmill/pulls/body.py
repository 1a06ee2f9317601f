"""A pull request's body: our part of it, and keeping what people have written there."""

import re
from collections.abc import Sequence
from difflib import ndiff
from pathlib import Path

from syncmill.model import run_of
from syncmill.model.pulls import Account, ProvenFinding, PullLink, Push
from syncmill.pulls.inert import code, inert_markdown, quoted
from syncmill.system.git import merge_files
from syncmill.system.text import count, one_line

_BEGIN = "<!-- syncmill:begin -->"
_END = "<!-- syncmill:end -->"
_OUR_PART = re.compile(rf"{_BEGIN}(.*?){_END}", re.DOTALL)
# With these, a body stays well within GitHub's 65,536 characters.
_LISTED_MAX = 12
_LINE_MAX = 300
_FATES = {"fixed": "Fixed", "open": "**Not fixed**", "unknown": "Found in an earlier version"}


def describe(link: PullLink) -> str:
    """Write our part of the body, from all that was pushed."""
    # Another candidate of the same run takes the place of the one before.
    pushes = list({run_of(push.candidate): push for push in link.pushes}.values())
    latest = link.pushes[-1].account
    paragraphs = [
        quoted(pushes[0].account.summary),
        f"Closes #{link.issue}" if link.issue else "",
        *_section("Follow-ups", [_follow_up(push) for push in pushes[1:][-_LISTED_MAX:]]),
        *_section("Tests", _tests(latest)),
        *_section("Confirmed in review", [_listed([_finding(finding) for finding in latest.findings])]),
        *_section("Worth a look", [_listed([_sentence(doubt) for doubt in latest.doubts])]),
        "---",
        _credit(pushes),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _section(heading: str, paragraphs: Sequence[str]) -> list[str]:
    return [f"### {heading}", *paragraphs] if any(paragraphs) else []


def _listed(items: Sequence[str]) -> str:
    lines = [f"- {item}" for item in items[:_LISTED_MAX]]
    if len(items) > _LISTED_MAX:
        lines.append(f"- and {len(items) - _LISTED_MAX} more")
    return "\n".join(lines)


def _names(introduction: str, names: Sequence[str]) -> str:
    return f"{introduction}\n\n{_listed([_name(name) for name in names])}" if names else ""


def _name(name: str) -> str:
    return code(one_line(name, _LINE_MAX))


def _line(text: str) -> str:
    """Write plain text on one line, so that a name such as `__init__.py` is not taken for emphasis."""
    return re.sub(r"[\\*\[\]~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", inert_markdown(one_line(text, _LINE_MAX)))


def _sentence(phrase: str) -> str:
    return _line(f"{phrase[:1].upper()}{phrase[1:]}.")


def _follow_up(push: Push) -> str:
    heading = f"{push.commit[:10]} {_line(push.account.subject)}".strip()
    gist = one_line(push.account.summary.partition("\n\n")[0], 2 * _LINE_MAX)
    return f"{heading}\n\n{quoted(gist)}".strip()


def _tests(account: Account) -> list[str]:
    if account.commands:
        where = "On exactly the files that were pushed:"
        if not account.is_tested:
            where = "On the agent's copy, which differs from the files of this branch:"
        ran = f"{where}\n\n" + _listed([f"{_name(command)} {_line(ending)}" for command, ending in account.commands])
    else:
        ran = "No tests were run."
    return [
        ran,
        _names("Failed before this change, and pass now:", account.fixed),
        _names("New tests that fail without this change, and pass with it:", account.proofs),
        _names("**Failing:**", account.failing),
        _names("**Existing tests or test settings that it changes:**", account.edited_tests),
    ]


def _finding(finding: ProvenFinding) -> str:
    proof = f"found by {_line(finding.reviewer)}, shown by {_name(finding.test)}"
    return f"{_FATES[finding.fate]}, at {_name(finding.place)}: {_line(finding.summary)} ({proof})"


def _credit(pushes: Sequence[Push]) -> str:
    authors = dict.fromkeys(author for push in pushes for author in push.account.authors)
    others = [other for push in pushes for other in push.account.others]
    credit = f"Written by {_line(', '.join(authors))} with syncmill."
    if others:
        told = "; ".join(_line(other) for other in others[:_LISTED_MAX])
        credit += f" {count(len(others), 'other attempt')}: {told}."
    return credit


def first_body(ours: str) -> str:
    return f"{_BEGIN}\n\n{ours}\n\n{_END}"


def updated_body(current: str, written: str, ours: str, scratch: Path) -> str:
    """Put a new version of our part into a body. `written` is the version that we put there last, if any."""
    found = _OUR_PART.search(current)
    if found is None:
        # Whoever took our markers out has taken the body over.
        return current if written else f"{current.rstrip()}\n\n{first_body(ours)}".lstrip()
    there = found[1].replace("\r\n", "\n").strip()  # a browser sends CRLF
    if there == ours or written == ours:
        return current
    part = first_body(ours) if there == written else _with_edits(written, there, ours, scratch)
    return current[: found.start()] + part + current[found.end() :]


def _with_edits(written: str, edited: str, ours: str, scratch: Path) -> str:
    """Merge a person's edits to our part with its new version. If they clash, the person's lines move below it."""
    sides = [scratch / name for name in ("edited", "written", "ours")]
    for path, text in zip(sides, (edited, written, ours), strict=True):
        path.write_text(f"{text}\n", encoding="utf-8")
    merged, is_clean = merge_files(*sides)
    if merged and is_clean:
        return first_body(merged.decode().strip())
    theirs = [line[2:] for line in ndiff(written.splitlines(), edited.splitlines()) if line.startswith("+ ")]
    return "\n\n".join(filter(None, [first_body(ours), "\n".join(theirs).strip()]))
