"""The causes of a difference between a workspace and the checkout, each in words and with its cure."""

import json
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from syncmill.model import Check
from syncmill.system.sandbox.clues import Clues, settings_for
from syncmill.system.text import name_some, path_name
from syncmill.workspaces.workspace import anchored

CauseKind = Literal[
    "setup",
    "program",
    "timeout",
    "ignored_file",
    "build",
    "empty_folder",
    "absolute_path",
    "sandbox",
    "package",
    "sparse_checkout",
]

_BUILD = re.compile(
    r"(^|/)(_?build|dist|out|target|lib|bin|gen|_*generated_*|\.next|\.?venv|node_modules|[^/]*\.egg-info)/"
    r"|(\.(so|dylib|o|a|node|wasm|mo|class|jar)|_pb2\w*\.py|\.pb\.go|(^|/)_version\.py)$"
)


class Cause(NamedTuple):
    """Something that makes the two sides differ, or may."""

    kind: CauseKind
    detail: str
    cure: str
    paths: Sequence[str] = ()
    is_confirmed: bool = False
    """It was seen to happen, or a difference went away in a trial without it."""


def is_build(path: str) -> bool:
    """True if an ignored path is named like something that a command makes."""
    return bool(_BUILD.search(path))


def failed_setup(check: Check, log: str) -> Cause:
    detail = f"The set-up command `{check.command}` failed in the workspace ({check.summary})."
    return Cause("setup", detail, f"Correct `workspace.setup`. Its output is in {log}", is_confirmed=True)


def missing_program(command: str, complaint: str, side: str) -> Cause:
    cures = {
        "the workspace": "Have `workspace.setup` install the program, or put it on PATH outside the checkout.",
        "the checkout": "Install the program: run your set-up commands in the checkout.",
    }
    cure = cures.get(side, "Install the program, or correct `gate.commands`.")
    return Cause("program", f"`{command}` cannot start in {side}: {complaint}", cure, is_confirmed=True)


def timeout(command: str, side: str) -> Cause:
    cure = "Raise `gate.timeout_seconds` if it is only slow there. Its log shows where it stopped."
    return Cause("timeout", f"`{command}` timed out in {side}.", cure, is_confirmed=True)


def lacking(paths: Sequence[str], *, spoils_checkout: bool) -> Cause:
    """Describe ignored files that only the checkout has. `spoils_checkout` says that it fails only with them."""
    names = name_some(paths, 8)
    if all(map(is_build, paths)):
        if spoils_checkout:
            cure = "Build it again or remove it. If the gate needs it, put the build command in `workspace.setup`."
            return Cause("build", f"Your ignored build in {names} seems stale, and a workspace has none.", cure, paths)
        cure = "Put the command that builds it in `workspace.setup`. A copy would not follow an agent's changes."
        return Cause("build", f"The workspace lacks your ignored build in {names}.", cure, paths)
    patterns = json.dumps([anchored(path_name(path)).rstrip("/") for path in paths], ensure_ascii=False)
    cure = f"Add {patterns} to `workspace.include`. If a command makes it, put that in `workspace.setup` instead."
    if spoils_checkout:
        cure = f"Correct or remove it in the checkout, or add {patterns} to `workspace.include`."
    return Cause("ignored_file", f"The workspace lacks {names}, which git ignores.", cure, paths)


def stale_build(paths: Sequence[str]) -> Cause:
    detail = f"Your ignored {name_some(paths, 8)} seems stale: it differs from what the set-up builds."
    return Cause("build", detail, "Run the commands of `workspace.setup` in the checkout.", paths)


def missing_build(paths: Sequence[str]) -> Cause:
    detail = f"The checkout lacks {name_some(paths, 8)}, which the set-up builds in a workspace."
    return Cause("build", detail, "Run the commands of `workspace.setup` in the checkout.", paths)


def empty_folders(paths: Sequence[str]) -> Cause:
    detail = f"The workspace lacks the folder {name_some(paths, 8)}, in which git holds no file."
    return Cause("empty_folder", detail, "Add a file such as `.gitkeep` there, or have the tests make it.", paths)


def absolute_paths(paths: Sequence[str]) -> Cause:
    detail = f"The checkout's absolute path is in {name_some(paths, 8)}, so a workspace may use your own files."
    return Cause("absolute_path", detail, "Make the path relative.", paths)


def sandbox(refusal: str, hidden: Clues) -> Cause:
    """Describe the sandbox as a cause. `refusal` is the line of output that shows a refused write, if one does."""
    write = "Have it write in the project or in $TMPDIR, or add the path to `sandbox.writable` in your own settings."
    if refusal:
        return Cause("sandbox", f"The sandbox refused a write: {refusal}", write)
    names = hidden.likely or hidden.others
    if not names:
        return Cause("sandbox", "The gate ends otherwise in the sandbox.", write)
    allow = f"Allow what it needs with {settings_for(names)}, in your own settings."
    detail = f"The gate ends otherwise in the sandbox, which hid {name_some(names, 8)}."
    return Cause("sandbox", detail, allow if hidden.likely else f"{allow} {write}")


def missing_package(name: str, side: str) -> Cause:
    cure = "Declare it, so that `workspace.setup` installs it."
    if side == "the checkout":
        cure = "Install the project's dependencies in the checkout."
    return Cause("package", f"`{name}` cannot be found in {side}.", cure)


def sparse_checkout() -> Cause:
    detail = "Your checkout is sparse, and a workspace has every file."
    return Cause("sparse_checkout", detail, "Bring the rest in with `git sparse-checkout add`, or narrow the gate.")
