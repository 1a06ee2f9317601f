"""Reading how a user names an issue or a pull request: `12`, `#12` or its address."""

import re
from urllib.parse import unquote

from syncmill.forges.common import not_an_issue
from syncmill.forges.remotes import Remote
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

_NUMBER = r"(?P<number>0*[1-9][0-9]{0,8})"
_ADDRESS = re.compile(
    rf"(?P<repository>https?://[^?#]+?)(?:/-)?/(?:(?P<issue>issues|work_items)|pulls?|merge_requests)/{_NUMBER}"
    r"(?:/(?:files|commits|diffs|changes|checks)?)?(?:[?#].*)?"
)


def issue_number(reference: str, remote: Remote) -> int:
    number, kind = _read(reference, remote, "issue", "--issue")
    if kind != "issue":
        raise not_an_issue(number)
    return number


def pull_number(reference: str, remote: Remote) -> int:
    number, kind = _read(reference, remote, "pull request", "--pr")
    if kind != "pull request":
        raise Problem(f"#{number} is an issue, not a pull request", f"`syncmill run --issue {number}` works on it.")
    return number


def _read(reference: str, remote: Remote, wanted: str, option: str) -> tuple[int, str]:
    """Return the number, and what it is the number of. A bare one is taken for what is wanted."""
    reference = reference.strip()
    if found := re.fullmatch(f"#?{_NUMBER}", reference):
        return int(found["number"]), wanted
    address = _ADDRESS.fullmatch(reference)
    if address is None:
        raise Problem(
            f"{one_line(reference)!r} names no {wanted}", f"Give its number, as in `{option} 12`, or its address."
        )
    if _place(address["repository"]) != _place(remote.web_url):
        raise Problem(
            f"that address is not in {one_line(remote.web_url)}, which this checkout's remote leads to",
            f"Run this in a checkout of the {wanted}'s repository, or add that as the remote `upstream`.",
        )
    return int(address["number"]), "issue" if address["issue"] else "pull request"


def _place(url: str) -> str:
    """Reduce a repository's address to what is the same however it is written."""
    return re.sub(r"^https?://(www\.)?", "", unquote(url).casefold())
