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
    pack: Pack
    texts: dict[str, str]
    left_out: list[str]


def fetch(pack: Pack, *, pinned: bool = False) -> Fetched:
    """What its ref names now, or with `pinned` its commit."""
    checked(pack)
    with scratch_directory() as directory:
        git = Git(directory, {"GIT_DIR": directory}, _SETTINGS)
        git("init", "--quiet", "--bare", "--template=")
        commit = _fetch_commit(git, pack.url, pack.commit if pinned and pack.commit else pack.ref)
        listing = git.attempt("ls-tree", "-r", "-l", "-z", f"{commit}:{pack.dir}")
        if listing.returncode:
            raise Problem(f"{pack.url} has no folder {pack.dir}", f"A link to one does not count. {_UNCHANGED}")
        texts, left_out = _read(git, listing.stdout.split(b"\0")[:-1])
    if not texts:
        raise Problem(
            f"{pack.url} has no Markdown file to use{f' in {pack.dir}' * bool(pack.dir)}",
            f"{''.join(f'{each}. ' for each in left_out[:5])}Name the pack's folder with `:dir`. {_UNCHANGED}",
        )
    return Fetched(replace(pack, commit=commit), texts, left_out)


def _fetch_commit(git: Git, url: str, ref: str) -> str:
    done, name = git.attempt("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref), "FETCH_HEAD"
    # No server looks up a short id, and some give out no commit by its full one.
    if done.returncode and re.fullmatch("[0-9a-f]{7,40}", ref):
        done, name = git.attempt("fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/heads/*"), ref
    if done.returncode or not (commit := git.resolve(f"{name}^{{commit}}")):
        complaint = one_line(done.stderr.decode(errors="replace").strip().partition("\n")[0]) or "no such commit"
        raise Problem(f"cannot fetch {ref} of {url}: {complaint}", f"Check the address and your access. {_UNCHANGED}")
    return commit


def _read(git: Git, records: list[bytes]) -> tuple[dict[str, str], list[str]]:
    blobs, left_out = {}, []
    for record in records:
        details, _, path = record.partition(b"\t")
        (mode, _, blob, size), name = details.decode().split(), path_name(path)
        if any(part.startswith(".") for part in name.split("/")):
            continue
        if not mode.startswith("100"):
            left_out.append(f"{name} is left out: it is a link or a submodule")
        elif name.lower().endswith(".md"):
            blobs[name] = (blob, int(size))
    # A skill is for one occasion, and the canon is always loaded.
    skills = tuple(name.removesuffix("SKILL.md") for name in blobs if posixpath.basename(name) == "SKILL.md")
    left_out += [f"{folder or './'} is left out: it is a skill" for folder in skills]
    blobs = {name: each for name, each in blobs.items() if not name.startswith(skills)}
    about = [name for name in blobs if _ABOUT_THE_REPOSITORY.fullmatch(posixpath.basename(name))]
    if len(about) < len(blobs):
        left_out += [f"{name} is left out: it is about the repository" for name in about]
        blobs = {name: each for name, each in blobs.items() if name not in about}
    if sum(size for _, size in blobs.values()) > _MAX_BYTES:
        raise Problem("the pack has over 1 MiB of Markdown", f"Name a smaller folder with `:dir`. {_UNCHANGED}")
    texts = {}
    for name, (blob, _) in blobs.items():
        try:
            texts[name] = normalised(decode(git("cat-file", "blob", blob)))
        except Unreadable as fault:
            left_out.append(f"{name} is left out: {fault}")
    return texts, left_out
