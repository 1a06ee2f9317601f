"""A second memory backend that needs no library. Like the real ones, it commits note by note."""

import sys
from types import SimpleNamespace


def connect(_):
    from syncmill.memory.builtin_backend import MIGRATIONS, Builtin
    from syncmill.state.database import Database
    from syncmill.state.project import open_home

    class StandIn(Builtin):
        def __init__(self):
            self.database = Database(open_home() / "stand-in.db", MIGRATIONS)
            self.location = str(self.database.path)

        def put(self, notes):
            for note in notes:
                super().put([note])

    return StandIn()


sys.modules["syncmill.memory.langgraph_backend"] = SimpleNamespace(connect=connect)
