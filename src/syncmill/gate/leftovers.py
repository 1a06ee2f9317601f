"""The files that a run of the gate leaves in its workspace. A later test in the same run may have depended on one."""

import hashlib

from syncmill.snapshots.source import SKIP_CACHES
from syncmill.workspaces.workspace import Workspace, anchored

# These tools name their own files at random, or after the code under test.
_TOOLS_OWN = (".hypothesis/", ".tox/", ".nox/", ".coverage.*", ".nyc_output/", "htmlcov/", "coverage/", "node_modules/")


def digest_of_leftovers(workspace: Workspace) -> str:
    """Return a digest of the names of a workspace's untracked files, apart from dependencies and caches."""
    patterns = [*_TOOLS_OWN, *map(anchored, workspace.marked("dependencies"))]
    excluded = [f"--exclude={pattern}" for pattern in patterns]
    names = workspace.git(workspace.index).records("ls-files", "-z", "--others", *SKIP_CACHES, *excluded)
    return hashlib.sha256(b"\0".join(sorted(names))).hexdigest()
