"""The six tools. A client's model reads their docstrings and the descriptions of their arguments."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from syncmill import __version__
from syncmill.gateway.board import SharedBoard
from syncmill.gateway.shared import BACKGROUND, SharedNotes
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask

_HITS_MAX = 50
_ITEMS_MAX = 200


@contextmanager
def _problems_explained() -> Iterator[None]:
    """Turn a Problem into the SDK's error, since it hides the text of every exception but its own.

    The text is masked: a library's message may quote a credential.
    """
    try:
        yield
    except Problem as problem:
        raise ToolError(mask(f"{problem.cause}\nHint: {problem.hint}")) from problem


def build_server(notes: SharedNotes, board: SharedBoard) -> MCPServer[None]:
    server: MCPServer[None] = MCPServer(
        "syncmill-shared",
        version=__version__,
        instructions=f"What coding agents and the user have learned in this project. {BACKGROUND}",
        log_level=None,
        # Nothing here ever changes its list of tools, and a listener's open stream would hold up the exit.
        subscriptions=False,
    )
    tool = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False), structured_output=False)

    @tool
    def shared_search(
        query: Annotated[str, Field(description="Plain words or identifiers; there is no query syntax.")],
        top_k: Annotated[int, Field(ge=1, description=f"How many notes, up to {_HITS_MAX}.")] = 10,
    ) -> str:
        """Search notes from earlier work on this project. Gives each one's score, id, source and an excerpt."""
        with _problems_explained():
            return notes.search(query, min(top_k, _HITS_MAX))

    @tool
    def shared_read(chunk_id: Annotated[str, Field(description="An id from shared_search.")]) -> str:
        """Read one note in full, with its tags and the outcome of the work that it records."""
        with _problems_explained():
            return notes.read(chunk_id)

    @tool
    def shared_stats() -> str:
        """Count the shared notes."""
        with _problems_explained():
            return notes.stats()

    @tool
    def board_list(
        state: Annotated[str | None, Field(description="planned, running, blocked, review or done.")] = None,
        goal: str | None = None,
        limit: Annotated[int, Field(ge=1, description=f"How many items, up to {_ITEMS_MAX}.")] = 50,
    ) -> str:
        """List the work-board's items, newest first, or those with one state or goal."""
        with _problems_explained():
            return board.list(state, goal, min(limit, _ITEMS_MAX))

    @tool
    def board_get(item_id: str) -> str:
        """Read one item of the work-board, with its history."""
        with _problems_explained():
            return board.get(item_id)

    @tool
    def board_stats() -> str:
        """Sum up the work-board."""
        with _problems_explained():
            return board.stats()

    return server
