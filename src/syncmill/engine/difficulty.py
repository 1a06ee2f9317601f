"""Difficulty: a guess from the prompt's words alone, and the models that the user maps to each tier."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.config.schema import RoutingSettings
from syncmill.model import Difficulty, DifficultyChoice
from syncmill.system.problem import Problem

_HARD = re.compile(
    r"\b(?:secur|vulnerab|authenticat|authoriz|crypt|concurren|race condition|deadlock|migrat|architect|redesign"
    r"|rewrit|refactor|across the|entire|whole (?:codebase|project|repo))\w*",
    re.IGNORECASE,
)
_EASY = re.compile(
    r"\b(?:typo|spelling|rename|comment|docstring|format|type hint|bump|simple|trivial)\w*", re.IGNORECASE
)
_PATH = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]{1,4}\b")
_LIST_ITEM = re.compile(r"^[ \t]*(?:[-*]|\d+[.)]) ", re.MULTILINE)


def classify(prompt: str) -> Difficulty:
    paths, items = set(_PATH.findall(prompt)) - {"e.g", "i.e"}, len(_LIST_ITEM.findall(prompt))
    if hard := _HARD.search(prompt):
        return Difficulty("high", f"it says {hard[0]!r}", applied=False)
    if len(paths) >= 3 or items >= 5:
        return Difficulty(
            "high", f"it names {len(paths)} files" if len(paths) >= 3 else f"it lists {items} items", applied=False
        )
    if (easy := _EASY.search(prompt)) and len(prompt) <= 200 and len(paths) <= 1:
        return Difficulty("low", f"it is short and says {easy[0]!r}", applied=False)
    return Difficulty("medium", "nothing marks it as easy or hard", applied=False)


def route_models(
    agents: Sequence[Agent], prompt: str, wish: DifficultyChoice | None, settings: RoutingSettings
) -> tuple[list[Agent], Difficulty | None]:
    """Only a tier that the user names changes a model. A guess is recorded, and nothing more."""
    if wish is None or wish == "auto":
        return list(agents), classify(prompt) if wish or settings.mode == "observe" else None
    models: dict[str, str] = getattr(settings.models, wish)
    if not any(agent.name in models for agent in agents):
        raise Problem(
            f"no agent in the lineup has a model for {wish} difficulty",
            f'Add one under [model_routing.models.{wish}], such as `{agents[0].name} = "a-model"`.',
        )
    routed = [Agent(a.name, replace(a.settings, model=models.get(a.name, a.settings.model))) for a in agents]
    return routed, Difficulty(wish, "it was asked for", applied=True)
