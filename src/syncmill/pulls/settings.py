"""The files of a pull request that would set up syncmill, an agent or a shell. None of them is trusted."""

import os
import re
from collections.abc import Sequence

from syncmill.gate.risks.finder import RiskFinder
from syncmill.gate.risks.kinds import AGENT, SHELL, SYNCMILL, anywhere, folded
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Blob, Edits, Trees
from syncmill.system.text import path_name

SETTINGS_DIFF = "pull-request-settings.diff"
_INSTRUCTIONS = anywhere(
    r"""(agents?|claude|gemini|qwen|copilot-instructions)(\.\w+)?\.md | \.(cursor|windsurf)rules
    | \.github/instructions/.*"""
)


def without_its_settings(store: Store, base: str, head: str) -> tuple[str, list[str]]:
    """Return a commit like the head with the base's settings, and the paths that this concerns.

    Their diff goes into a plain file, so that the reviewers still read it.
    """
    trees = Trees(store)
    # This finds what only its name does not give away, such as a hook's script or the target of a link.
    risky = {risk.path for risk in RiskFinder(store, trees).find(base, head, ()) if _acts_on_agents(risk.why)}
    held_back = [path for path in trees.changed(base, head) if path in risky or _is_a_setting(path)]
    if not held_back:
        return head, []
    edits: Edits = {path: trees.files(base).get(path) for path in held_back}
    harmless = trees.edited(head, edits)
    diff = Blob("100644", store.write_blob(store.patch(harmless, head, "--patch")))
    return trees.edited(harmless, {SETTINGS_DIFF: diff}), held_back


def unknown_agent_settings(store: Store, base: str, head: str, trusted: Sequence[str]) -> list[str]:
    """List the hooks, servers and the like that a head gives an agent, and that no trusted commit has as they are."""
    trees = Trees(store)
    paths = {path_name(os.fsencode(path)): path for path in trees.changed(base, head)}
    unknown = []
    for risk in RiskFinder(store, trees).find(base, head, ()):
        path = paths.get(risk.path, risk.path)
        blob = trees.files(head).get(path)
        is_known = any(trees.files(commit).get(path) == blob for commit in trusted)
        if _is_run_by_an_agent(path, risk.why) and not is_known:
            unknown.append(risk.path)
    return unknown


def _is_run_by_an_agent(path: str, why: str) -> bool:
    caller = _caller(why)
    return why == AGENT.why or _is_an_agents(path) or bool(caller and _is_an_agents(caller))


def _is_an_agents(path: str) -> bool:
    """True for a file that an agent loads by its name, and for a link in such a folder's place."""
    return AGENT.matches(path) or AGENT.matches(os.path.join(path, "file"))


def _is_a_setting(path: str) -> bool:
    is_loaded = _is_an_agents(path) or SYNCMILL.matches(path) or SHELL.matches(path)
    return is_loaded or bool(_INSTRUCTIONS.search(folded(path)))


def _acts_on_agents(why: str) -> bool:
    caller = _caller(why)
    return why in (SYNCMILL.why, AGENT.why, SHELL.why) or bool(caller and _is_a_setting(caller))


def _caller(why: str) -> str | None:
    found = re.fullmatch("(.+) runs it", why)
    return found[1] if found else None
