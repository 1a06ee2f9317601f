"""Seeded: a hook goes into any settings file and out again. test_sync_mcp_editors.py has the servers' editors."""

import random

import pytest

from syncmill.sync.hooks import settings
from syncmill.sync.hooks.snippets import Duties, entry
from syncmill.sync.targets import HOOKS
from test_sync_mcp_editors import jsonc, toml

THEIRS = '{"hooks": [{"type": "command", "command": "say ]"}]}'
LISTS = ["[]", "[ ]", f"[{THEIRS}]", f"[\n  {THEIRS}, // why\n]", f"[{THEIRS} /* c */ ]", f"[{THEIRS},{THEIRS}\n]"]


@pytest.mark.parametrize("tool", ["claude", "kimi-code"])
def test_installing_and_removing_gives_back_every_byte(tool):
    hook, item = HOOKS[tool], entry(tool, Duties())
    for seed in range(150):
        chance = random.Random(seed)
        text = toml(chance) if hook.shape == "toml" else jsonc(chance)
        if hook.shape == "json" and chance.random() < 0.7:
            text = text.replace(
                '"other": {"s": {"n": -1.5e+3}}', f'"hooks": {{"{hook.event}": {chance.choice(LISTS)}}}'
            )
            text = text.replace(' "s": {', ' "hooks": {', "hooks" not in text)
        text = chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n"]))
        installed = settings.with_item(hook, text, item)
        assert settings.ours(hook, installed) == [item], seed
        assert settings.without_ours(hook, installed, settings.depth_of(hook, text)) == text, seed
