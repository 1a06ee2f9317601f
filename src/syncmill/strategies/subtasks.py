"""Reading a planner's list of subtasks."""

from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from syncmill.agents.answers import json_values


class Subtask(NamedTuple):
    number: int
    task: str
    needs: tuple[int, ...]


def planning_request(most: int) -> str:
    return (
        f"Do not do this task yet, and change no file. Plan it: split it into at most {most} subtasks that different "
        "agents can do at once, as far as possible in different files. Answer with a JSON array. Each item is an "
        'object with "task", a full instruction, and optionally "needs", the positions (the first is 1) of the '
        "subtasks whose code it must start from."
    )


def read_plan(reply: str) -> list[Subtask]:
    """The subtasks, each after those that it needs. Raises ValueError, which says what is wrong."""
    values = [value.get("subtasks") if isinstance(value, dict) else value for value in json_values(reply)]
    arrays = [value for value in values if isinstance(value, list)]
    if not arrays:
        raise ValueError("it has no JSON array of subtasks")
    # Prose around the plan may quote a short list of its own.
    items = [{"task": item} if isinstance(item, str) else item for item in max(arrays, key=lambda a: len(str(a)))]
    if not items or not all(
        isinstance(item, dict) and isinstance(item.get("task"), str) and item["task"].strip() for item in items
    ):
        raise ValueError("a subtask has no task")
    needs = dict(enumerate(_needs(items), 1))
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise ValueError("its subtasks need each other in a circle") from None
    if all(need < number for number in needs for need in needs[number]):
        order = list(needs)
    return [
        Subtask(n, items[n - 1]["task"].encode(errors="replace").decode().replace("\0", ""), needs[n]) for n in order
    ]


def _needs(items: list[dict[str, Any]]) -> list[tuple[int, ...]]:
    """Models also count from 0, and name a subtask by its `id` or its text."""
    written = [item.get("needs", []) for item in items]
    wanted = [
        [str(need) for need in (some if isinstance(some, list) else [some]) if need is not None] for some in written
    ]
    first = 0 if any("0" in some for some in wanted) else 1
    names = {str(index + first): index + 1 for index in range(len(items))}
    for key in ("task", "id"):
        names |= {str(item[key]): number for number, item in enumerate(items, 1) if key in item}
    if unknown := [need for some in wanted for need in some if need not in names]:
        raise ValueError(f"a subtask needs {unknown[0][:40]!a}, which is not in it")
    return [tuple(dict.fromkeys(names[need] for need in some)) for some in wanted]
