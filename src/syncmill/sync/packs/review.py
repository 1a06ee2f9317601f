"""What fetched packs would change, for a person to accept before they are pinned."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from syncmill.state.project import open_database
from syncmill.sync.packs.fetch import Fetched
from syncmill.sync.packs.lockfile import Lockfile
from syncmill.sync.packs.preview import Preview, preview
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem
from syncmill.system.text import count


class PackReview(NamedTuple):
    """One fetched pack, compared with its pin."""

    name: str
    fetched: Fetched
    preview: Preview
    is_changed: bool


def review(lockfile: Lockfile, fetched: Mapping[str, Fetched]) -> list[PackReview]:
    scanner = SecretScanner()
    reviews = []
    for name, new in fetched.items():
        old_texts = lockfile.texts(name) if name in lockfile.packs else None
        is_changed = new.pack != lockfile.packs.get(name) or new.texts != old_texts
        reviews.append(PackReview(name, new, preview(name, old_texts or {}, new.texts, scanner), is_changed))
    return reviews


def pin(lockfile: Lockfile, reviews: Sequence[PackReview], *, accept_hidden: bool) -> None:
    """Pin all of the changed packs, or none. Text with hidden characters is refused unless they are accepted."""
    hidden = sum(pack.preview.hidden for pack in reviews)
    if hidden and not accept_hidden:
        raise Problem(
            f"the text has {count(hidden, 'hidden character')}, which a model would read",
            "`--dry-run` shows where, and `--yes` accepts them. Nothing was changed.",
        )
    changed = {pack.name: (pack.fetched.pack, pack.fetched.texts) for pack in reviews if pack.is_changed}
    with writing(open_database()) as writer:
        lockfile.save(writer, changed)
