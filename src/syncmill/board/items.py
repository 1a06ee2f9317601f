"""One project's items and their history.

Saving an item works out again whether it and those that need it are ready, so a claim reads one row of an index.
"""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from syncmill.board.item import HistoryEntry, Item, ItemState
from syncmill.state.database import encode
from syncmill.state.ids import the_one, unused_id
from syncmill.state.project import Project

_SAVE = """
    INSERT INTO items (project, id, state, goal, is_queued, lets_others_start, record) VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (project, id) DO UPDATE SET state = excluded.state, is_queued = excluded.is_queued,
        lets_others_start = excluded.lets_others_start, record = excluded.record"""
_SEQUENCE = "(SELECT sequence FROM items WHERE project = ?1 AND id = ?2)"
_UPDATE_READINESS = f"""
    UPDATE items SET is_ready = is_queued AND NOT EXISTS (
        SELECT 1 FROM item_needs JOIN items AS other ON other.sequence = needed
        WHERE item = items.sequence AND NOT other.lets_others_start)
    WHERE sequence IN (SELECT {_SEQUENCE} UNION SELECT item FROM item_needs WHERE needed = {_SEQUENCE})"""


class Items:
    """One project's board, in the database."""

    def __init__(self, project: Project) -> None:
        self._database = project.database
        self._project = project.id

    def unused_id(self) -> str:
        return unused_id(self.get)

    def save(self, item: Item, kind: str | None = None, detail: str = "") -> Item:
        """Store an item. With a `kind`, the change also goes into its history."""
        if kind:
            item = replace(item, changed=time.time())
        key = (self._project, item.id)
        execute = self._database.execute
        with self._database.transaction():
            execute(_SAVE, *key, item.state, item.goal, item.is_queued, item.lets_others_start, encode(item))
            for name in item.needs:
                needed = "SELECT sequence FROM items WHERE project = ?1 AND id = ?3"
                execute(f"INSERT OR IGNORE INTO item_needs VALUES ({_SEQUENCE}, ({needed}))", *key, name)
            execute(_UPDATE_READINESS, *key)
            if kind:
                execute(f"INSERT INTO item_history VALUES ({_SEQUENCE}, ?3, ?4, ?5)", *key, item.changed, kind, detail)
        return item

    def _select(self, condition: str, *values: Any) -> list[Item]:
        query = f"SELECT record FROM items WHERE project = ? AND {condition}"
        return self._database.records(Item, query, self._project, *values)

    def _first(self, condition: str, *values: Any) -> Item | None:
        found = self._select(f"{condition} LIMIT 1", *values)
        return found[0] if found else None

    def get(self, name: str) -> Item | None:
        return self._first("id = ?", name)

    def of_issue(self, url: str) -> Item | None:
        return self._first("json_extract(record, '$.issue.url') = ?", url)

    def find(self, prefix: str) -> Item:
        """Find an item by its id or a unique prefix, or raise a Problem."""
        return the_one(self.starting_with(prefix), prefix, "item", "board list", "this project's board")

    def page(
        self,
        state: ItemState | None = None,
        goal: str | None = None,
        limit: int = -1,
        offset: int = 0,
        reopened: Sequence[str] = (),
    ) -> list[Item]:
        """List items, newest first. The `reopened` count as in review, whatever is stored."""
        among = "id IN (SELECT value FROM json_each(?))"
        filters: dict[str, str] = {}
        if reopened and state == "done":
            filters[f"state = 'done' AND NOT {among}"] = encode(reopened)
        elif reopened and state == "review":
            filters[f"(state = 'review' OR {among})"] = encode(reopened)
        elif state:
            filters["state = ?"] = state
        if goal:
            filters["goal = ?"] = goal
        condition = " AND ".join(filters) or "TRUE"
        return self._select(f"{condition} ORDER BY sequence DESC LIMIT ? OFFSET ?", *filters.values(), limit, offset)

    def first_ready(self, goal: str | None) -> Item | None:
        """Find the oldest queued item whose needs were met when they were last saved."""
        if goal:
            return self._first("goal = ? AND is_ready = 1 ORDER BY sequence", goal)
        return self._first("is_ready = 1 ORDER BY sequence")

    def awaited(self, state: ItemState, goal: str | None) -> list[Item]:
        """List the items in this state that a queued item needs."""
        condition = """state = ? AND EXISTS (
            SELECT 1 FROM item_needs JOIN items AS other ON other.sequence = item
            WHERE needed = items.sequence AND other.is_queued AND (? OR other.goal = ?))"""
        return self._select(condition, state, goal is None, goal)

    def waiting_for_a_person(self) -> list[Item]:
        """List the items that are in review or blocked, or that no agent may take."""
        return self._select("(state IN ('review', 'blocked') OR state = 'planned' AND NOT is_queued)")

    def dependants(self, item: Item) -> list[Item]:
        """List the items that need this one directly."""
        return self._select(f"sequence IN (SELECT item FROM item_needs WHERE needed = {_SEQUENCE})", item.id)

    def delete(self, item: Item) -> None:
        """Delete an item and its history. The caller saves its dependants again, without the need."""
        key = (self._project, item.id)
        with self._database.transaction():
            self._database.execute(f"DELETE FROM item_needs WHERE {_SEQUENCE} IN (item, needed)", *key)
            self._database.execute(f"DELETE FROM item_history WHERE item = {_SEQUENCE}", *key)
            self._database.execute("DELETE FROM items WHERE project = ? AND id = ?", *key)

    def starting_with(self, prefix: str) -> list[Item]:
        """List the first few items whose ids have this prefix."""
        start = prefix.lower()
        if not (start and start.isascii()):
            return []
        return self._select("id >= ? AND id < ? ORDER BY id LIMIT 8", start, start + "\x7f")

    def history(self, item: Item) -> list[HistoryEntry]:
        query = f"SELECT time, kind, detail FROM item_history WHERE item = {_SEQUENCE} ORDER BY rowid"
        return [HistoryEntry(*row) for row in self._database.execute(query, self._project, item.id)]

    def trim_history(self, item: Item, before: float) -> int:
        """Delete an item's history from before a time, and return how many entries went. The last always stays."""
        statement = f"DELETE FROM item_history WHERE item = {_SEQUENCE} AND time < ?3"
        return self._database.execute(statement, self._project, item.id, min(before, item.changed)).rowcount
