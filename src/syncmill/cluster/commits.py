"""A job, or its result, as a commit: some files and one message.

It is made from a tree, so no history can travel with it. Its parent holds the run's base, which git then need not send.
"""

from typing import Literal, NamedTuple

import msgspec

from syncmill.cluster.messages import Unreadable, Versioned
from syncmill.snapshots.store import Store

Label = Literal["assignment", "result", "message"]

_MESSAGE_MAX_BYTES = 1 << 30
# The same content is then the same commit, which a remote that has it is not sent again.
_UNDATED = {f"GIT_{role}_DATE": "@1 +0000" for role in ("AUTHOR", "COMMITTER")}


class JobCommit(NamedTuple):
    """An unpacked commit: its files, and its message with the label that says what that is."""

    commit: str
    tree: str
    label: str
    message: bytes


def pack_base(store: Store, tree: str) -> str:
    """Make the commit that holds a run's base, which is the parent of all its jobs."""
    if any(store.checkout.common_dir.glob("objects/pack/*.promisor")):
        # A partial clone fetches the files that it lacks, in one go, when it has to compare them.
        with store.scratch() as scratch:
            git = store.as_user(scratch, scratch / "index")
            empty_tree = store.git.line("mktree")
            git("diff-tree", "-r", "--shortstat", empty_tree, tree)
    return _commit(store, f"040000 tree {tree}\tfiles\n")


def pack(store: Store, parent: str, tree: str, label: Label, message: Versioned) -> str:
    """Make a commit of some files and a message."""
    blob = store.write_blob(msgspec.json.encode(message))
    return _commit(store, f"040000 tree {tree}\tfiles\n100644 blob {blob}\t{label}\n", "-p", parent)


def _commit(store: Store, entries: str, *parent: str) -> str:
    tree = store.git.line("mktree", stdin=entries.encode())
    return store.git.using(**_UNDATED).line("commit-tree", tree, *parent, "-m", "syncmill")


def unpack(store: Store, commit: str) -> JobCommit:
    """Read a commit that `pack` made. Raises Unreadable if it has any other shape."""
    entries = []
    for row in store.git.records("ls-tree", "-l", "-z", commit):
        _mode, *entry = row.decode(errors="replace").split(None, 4)
        entries.append(entry)
    match sorted(entries, key=lambda entry: entry[0]):
        case [["blob", blob, size, label], ["tree", tree, _, "files"]] if int(size) <= _MESSAGE_MAX_BYTES:
            return JobCommit(commit, tree, label, store.git("cat-file", "blob", blob))
    raise Unreadable("the job's ref holds something else than a job", "Check what else pushes to the remote.")
