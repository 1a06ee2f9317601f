"""Importing a forge's issues as items."""

import time
from typing import NamedTuple

from syncmill.board.item import Item, checked_goal, checked_text
from syncmill.board.items import Items
from syncmill.runs.issues import read_issue
from syncmill.state.project import Project
from syncmill.trust.forge import open_forge


class Import(NamedTuple):
    """The items of the issues that have a label."""

    added: list[Item]
    existing: list[Item]


def import_issues(project: Project, label: str, goal: str | None) -> Import:
    """Add an item for each open issue with a label that has none yet, oldest first.

    Each is saved as it is read, so after a rate limit the next import goes on from there.
    """
    label = checked_text(label, "label")
    goal = checked_goal(goal)
    forge = open_forge(project)
    items = Items(project)
    done = Import([], [])
    for found in forge.issues_with_label(label):
        if known := items.of_issue(found.url):
            done.existing.append(known)
            continue
        issue = read_issue(forge, found)
        with project.database.transaction():
            if known := items.of_issue(found.url):  # another import was quicker
                done.existing.append(known)
                continue
            item = Item(
                items.unused_id(),
                f"#{issue.number} {issue.title}",
                time.time(),
                goal=goal,
                # A label vouches for nothing: a template can add it, and an author can rewrite the issue afterwards.
                human_required=not issue.is_from_writer,
                is_imported=True,
                issue=issue,
            )
            done.added.append(items.save(item, "imported", issue.url))
    return done
