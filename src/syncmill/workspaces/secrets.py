"""What a project's secrets are. Whatever is stored, exported or quoted to an agent is masked with these."""

import os

from syncmill.state.project import Project
from syncmill.system.secrets import environment_values
from syncmill.workspaces.included.included import Included

_SHORTEST_PIECE = 8


def project_secrets(project: Project | None, included: Included | None = None) -> set[str]:
    """Return the values for `mask`: those of the secret-named variables, and those in the project's included files.

    A caller that has the `included` files saves a search for them.
    """
    values = environment_values(os.environ)
    if project:
        values |= (included or Included(project, ())).secrets
    secrets = set(values)
    for value in values:
        # A diff puts a sign before each line. A summary has one line, with its spaces closed up and no `=` at its ends.
        for line in value.splitlines():
            piece = " ".join(line.split()).strip("= ")
            if len(piece) >= _SHORTEST_PIECE:
                secrets.add(piece)
    return secrets
