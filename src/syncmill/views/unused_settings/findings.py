"""All that `doctor` says of settings that do nothing."""

from collections.abc import Iterator

from syncmill.config.keys import INERT
from syncmill.config.load import Loaded
from syncmill.views.setup import Finding
from syncmill.views.unused_settings.agents import unused_by_agents
from syncmill.views.unused_settings.names import naming_nothing
from syncmill.views.unused_settings.switches import switched_off


def unused_settings(loaded: Loaded) -> Iterator[Finding]:
    """Name each key that does nothing, with the reason. No finding shows a value that could be a secret."""
    if loaded.inert:
        reasons = dict.fromkeys(INERT[key_and_source.partition(" ")[0]] for key_and_source in loaded.inert)
        hint = " ".join(["You can remove these.", *reasons])
        yield Finding("settings", "warn", f"no meaning here: {', '.join(loaded.inert)}", hint)
    for find in (unused_by_agents, naming_nothing, switched_off):
        yield from (unused.finding() for unused in find(loaded.settings) if unused.keys)
