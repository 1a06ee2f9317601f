"""A board whose items are shell scripts: the scripted agent runs the first line of its prompt."""

import json
import shlex

from syncmill.board import edits
from syncmill.board.items import Items
from syncmill.cli.output import as_json_text
from syncmill.state.project import open_project
from syncmill.views.board import item_with_history

OBEYS = 'eval "$(head -n 1 "$PROMPT")"'
WAITS = "echo $$ > ~/t; mv ~/t ~/pid; while test ! -e ~/go; do sleep 0.05; done"


def closes(**fields):
    return "printf '%s\\n' '```syncmill-board' " + shlex.quote(json.dumps(fields)) + " '```'"


class Board:
    """It adds and reads items in this process, to save a launch for each."""

    def __init__(self, cli):
        self.project = open_project(cli.directory)
        cli.agents(solo=OBEYS)
        cli.gate("test ! -e broken", repairs=0)
        cli.configure(memory={"backend": "none"})

    def add(self, task, *needs, goal=None):
        return edits.add(self.project, task, goal, needs, human_required=False).id

    def __getitem__(self, name):
        return json.loads(as_json_text(item_with_history(self.project, Items(self.project).find(name))))

    def column(self, field, *names):
        return [self[name][field] for name in names]


def newest_run(cli):
    """A left-out id never means a worker's run."""
    return cli.json("runs", "list")[0]["id"]
