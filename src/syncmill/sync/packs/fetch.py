"""Reading a pack from git's objects. Nothing is checked out, so no link, filter or hook of its own takes effect."""

import posixpath
import re
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.markdown import normalised
from syncmill.sync.packs.address import Pack, checked
from syncmill.system.files import scratch_directory
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import one_line, path_name

_MAX_BYTES = 1 << 20
_SETTINGS = ("protocol.ext.allow=never", "http.lowSpeedLimit=1", "http.lowSpeedTime=60")
_ABOUT_THE_REPOSITORY = re.compile(r"(readme|changelog|license|contributing|code_of_conduct)\.md", re.IGNORECASE)
_UNCHANGED = "Nothing was changed."


class Fetched(NamedTuple):
    """A pinned pack, its texts by path, and a line on each file that was left out."""

    pack: Pack
    texts: dict[str, str]
    left_out: list[str]


class _Blob(NamedTuple):
    id: str
    size: int


def fetch(pack: Pack, *, pinned: bool = False) -> Fetched:
    """Fetch what a pack's ref names now, or with `pinned` its commit. Raises Problem."""
    checked(pack)
    with scratch_directory() as directory:
        git = Git(directory, {"GIT_DIR": directory}, _SETTINGS)
        git("init", "--quiet", "--bare", "--template=")
        commit = _fetch_commit(git, pack.url, pack.commit if pinned and pack.commit else pack.ref)
        listing = git.attempt("ls-tree", "-r", "-l", "-z", f"{commit}:{pack.dir}")
        if listing.returncode:
            raise Problem(f"{pack.url} has no folder {pack.dir}", f"A link to one does not count. {_UNCHANGED}")
        blobs, left_out = _choose_files(listing.stdout.split(b"\0")[:-1])
        if sum(blob.size for blob in blobs.values()) > _MAX_BYTES:
            raise Problem("the pack has over 1 MiB of Markdown", f"Name a smaller folder with `:dir`. {_UNCHANGED}")
        texts = {}
        for name, blob in blobs.items():
            try:
                texts[name] = normalised(decode(git("cat-file", "blob", blob.id)))
            except Unreadable as fault:
                left_out.append(f"{name} is left out: {fault}")
    if not texts:
        where = f" in {pack.dir}" if pack.dir else ""
        reasons = "".join(f"{line}. " for line in left_out[:5])
        raise Problem(
            f"{pack.url} has no Markdown file to use{where}",
            f"{reasons}Name the pack's folder with `:dir`. {_UNCHANGED}",
        )
    return Fetched(replace(pack, commit=commit), texts, left_out)


def _fetch_commit(git: Git, url: str, ref: str) -> str:
    """Fetch a branch, a tag or a commit, and return the commit's full id."""
    done = git.attempt("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref)
    name = "FETCH_HEAD"
    # No server looks up a short id, and some give out no commit by its full one.
    if done.returncode and re.fullmatch("[0-9a-f]{7,40}", ref):
        done = git.attempt("fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/heads/*")
        name = ref
    commit = None if done.returncode else git.resolve(f"{name}^{{commit}}")
    if not commit:
        first_line = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        complaint = one_line(first_line) or "no such commit"
        raise Problem(f"cannot fetch {ref} of {url}: {complaint}", f"Check the address and your access. {_UNCHANGED}")
    return commit


def _choose_files(records: list[bytes]) -> tuple[dict[str, _Blob], list[str]]:
    """Pick the pack's Markdown files from the records of `git ls-tree`, with a line on each that is left out."""
    blobs = {}
    left_out = []
    for record in records:
        details, _tab, path = record.partition(b"\t")
        mode, _, blob_id, size = details.decode().split()
        name = path_name(path)
        if any(part.startswith(".") for part in name.split("/")):
            continue
        if not mode.startswith("100"):
            left_out.append(f"{name} is left out: it is a link or a submodule")
        elif name.lower().endswith(".md"):
            blobs[name] = _Blob(blob_id, int(size))

    # A skill is for one occasion, and the canon is always loaded.
    skills = tuple(name.removesuffix("SKILL.md") for name in blobs if posixpath.basename(name) == "SKILL.md")
    left_out += [f"{folder or './'} is left out: it is a skill" for folder in skills]
    blobs = {name: blob for name, blob in blobs.items() if not name.startswith(skills)}

    about = [name for name in blobs if _ABOUT_THE_REPOSITORY.fullmatch(posixpath.basename(name))]
    if len(about) < len(blobs):  # otherwise they are the pack
        for name in about:
            left_out.append(f"{name} is left out: it is about the repository")
            del blobs[name]
    return blobs, left_out
