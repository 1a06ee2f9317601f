"""Reading each tool as it is configured, since its settings can move, rename or switch off what it loads."""

import os
from collections.abc import Callable
from dataclasses import replace

from syncmill.sync.disk import Disk
from syncmill.sync.targets.configured import claude, tools
from syncmill.sync.targets.configured.reader import SettingsReader
from syncmill.sync.targets.configured.setup import Setup
from syncmill.sync.targets.description import Target

_FOLLOWERS: dict[str, Callable[[SettingsReader, Setup], Setup]] = {
    "claude": claude.follow,
    "codex": tools.follow_codex,
    "gemini": tools.follow_gemini,
    "qwen": tools.follow_qwen,
    "kimi-code": tools.follow_kimi,
    "opencode": tools.follow_opencode,
    "crush": tools.follow_crush,
    "pi": tools.follow_pi,
    "kilo": tools.follow_kilo,
}


def follow_settings(disk: Disk, target: Target, directory: str) -> Setup:
    """Describe a built-in target as the settings in its directory make it."""
    usual = Setup(target, directory)
    follow = _FOLLOWERS.get(target.name)
    if not follow:
        return usual
    setup = follow(SettingsReader(disk, usual.notices), usual)
    setup = replace(setup, is_broken=bool(setup.notices))

    def is_loaded(name: str) -> bool:
        return not setup.is_excluded(disk.expand(name) if name.startswith("~") else os.path.join(setup.directory, name))

    if not is_loaded(setup.target.file):
        setup.notices.append(f"the settings of {target.name} keep it from loading any file that could hold its block")
        setup = setup.with_target(unread="its settings leave this file out")
    return setup.with_target(channels=tuple(channel for channel in setup.target.channels if is_loaded(channel.file)))
