"""Difficulty: a guess from the prompt's words alone, and the models that the user maps to each tier."""

import re
from collections.abc import Sequence

from syncmill.agents.catalogue import Agent
from syncmill.config.schema import RoutingSettings
from syncmill.model import Difficulty, DifficultyChoice
from syncmill.system.problem import Problem
from syncmill.system.regex import regex

_HARD = regex(
    r"\b(?:secur|vulnerab|authenticat|authoriz|crypt|concurren|race condition|deadlock|migrat|architect|redesign"
    r"|rewrit|refactor|across the|entire|whole (?:codebase|project|repo))\w*",
    re.IGNORECASE,
)
_EASY = regex(r"\b(?:typo|spelling|rename|comment|docstring|format|type hint|bump|simple|trivial)\w*", re.IGNORECASE)
_PATH = regex(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]{1,4}\b")
_LIST_ITEM = regex(r"^[ \t]*(?:[-*]|\d+[.)]) ", re.MULTILINE)


def classify(prompt: str) -> Difficulty:
    """Guess how hard a task is."""
    paths = set(_PATH.findall(prompt)) - {"e.g", "i.e"}
    items = _LIST_ITEM.findall(prompt)
    hard_word = _HARD.search(prompt)
    easy_word = _EASY.search(prompt)
    if hard_word:
        return Difficulty("high", f"it says {hard_word[0]!r}", applied=False)
    if len(paths) >= 3:
        return Difficulty("high", f"it names {len(paths)} files", applied=False)
    if len(items) >= 5:
        return Difficulty("high", f"it lists {len(items)} items", applied=False)
    if easy_word and len(prompt) <= 200 and len(paths) <= 1:
        return Difficulty("low", f"it is short and says {easy_word[0]!r}", applied=False)
    return Difficulty("medium", "nothing marks it as easy or hard", applied=False)


def route_models(
    agents: Sequence[Agent], prompt: str, choice: DifficultyChoice | None, settings: RoutingSettings
) -> tuple[list[Agent], Difficulty | None]:
    """Give the agents the models of the tier that the user names. A guess is recorded, and changes no model."""
    if choice is None and settings.mode != "observe":
        return list(agents), None
    if choice is None or choice == "auto":
        return list(agents), classify(prompt)
    models: dict[str, str] = getattr(settings.models, choice)
    if not any(agent.name in models for agent in agents):
        raise Problem(
            f"no agent in the lineup has a model for {choice} difficulty",
            f'Add one under [model_routing.models.{choice}], such as `{agents[0].name} = "a-model"`.',
        )
    routed = []
    for agent in agents:
        model = agent.choice.model or models.get(agent.name, agent.settings.model)
        routed.append(agent.with_settings(model=model))
    return routed, Difficulty(choice, "it was asked for", applied=True)
