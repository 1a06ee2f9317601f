"""Making an agent's or an issue's text inert on a forge: it reads the same, but notifies, closes and runs nothing.

A space of no width goes into whatever a forge would act on. Code gets no exception, since a commit message has no
such thing, and a body becomes one when it is squashed.
"""

import re

_BREAK = "\u200b"
_MARKUP = r"[*_~`\\\[\]]*"
_ACTED_ON = re.compile(
    r"(?<![A-Za-z0-9])@(?=[^\s\u200b])"  # a mention
    rf"|[#!](?={_MARKUP}\d)|\bGH-(?=\d)"  # an issue or a pull request, by number
    r"|/(?:issues|pulls?|merge_requests|work_items)(?=/(?:incident/)?\d)"  # or by address
    r"|\b(?:clos|fix|resolv|implement)(?=\w*:? +(?:issues? +)?(?-i:[A-Z]\w+-\d))"  # one in an outside tracker
    r"|&(?=#?\w+;)"  # an entity, which can spell any of those
    r"|\[(?=(?:skip|no)[ -]|(?:ci|actions)[ -]skip)|^skip(?=-checks:)"  # an order to CI
    r"|^(?=[\w-]+-by:)",  # a trailer that speaks for someone else, such as Signed-off-by
    re.IGNORECASE | re.MULTILINE,
)
_RENDERED = re.compile(
    r"<(?=[A-Za-z/!?])"  # HTML, which can hide text or end our part of the body
    r"|!(?=\[)"  # an image, which every reader's browser would ask for
    r"|^[ \t>]*(?=/[a-z_]+(?:\s|$))",  # one of GitLab's quick actions, such as /merge
    re.MULTILINE,
)


def inert(text: str) -> str:
    """Make a text fit for a title or a commit message."""
    return _ACTED_ON.sub(rf"\g<0>{_BREAK}", text)


def inert_markdown(text: str) -> str:
    """Make a text fit for a body or a comment."""
    return _RENDERED.sub(rf"\g<0>{_BREAK}", inert(text))


def quoted(text: str) -> str:
    """Set a text off as a quotation, which also ends any block of code that it leaves open."""
    return "\n".join(f"> {line}".rstrip() for line in inert_markdown(text).splitlines())


def code(text: str) -> str:
    """Write a name or a command as code on one line, whatever backticks it has."""
    line = inert_markdown(" ".join(text.split()))
    ticks = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
