"""What OpenCode knows of its models. It drops an image or an effort that a model lacks, and prints nothing of that."""

import re
from collections.abc import Sequence

from syncmill.agents.driver import CallRequest, Event, decode_event
from syncmill.agents.images import cannot_see
from syncmill.agents.loose_json import at
from syncmill.system import process
from syncmill.system.files import tail
from syncmill.system.regex import regex

_LISTING_SECONDS = 30
_LISTING_MAX_BYTES = 16 << 20
_ENTRY = regex(r"^(\S+/\S+)\n(\{\n.*?\n\})$", re.MULTILINE | re.DOTALL)


async def list_models(program: Sequence[str], request: CallRequest) -> dict[str, Event]:
    """Return the description of each model by its name, or none if OpenCode cannot list them."""
    log = request.scratch / "models.log"
    # Not in the workspace, whose plugins it would load.
    environment = {**request.environment, "OPENCODE_DISABLE_PROJECT_CONFIG": "1", "PWD": str(request.scratch)}
    command = process.Command([*program, "models", "--verbose"], request.scratch, environment)
    await request.sandbox.run(command, process.Limits(_LISTING_SECONDS), log, log.with_suffix(".stderr"))
    listing = tail(log, _LISTING_MAX_BYTES) if log.exists() else ""
    return {name: decode_event(text) for name, text in _ENTRY.findall(listing)}


def dropped(model: str, description: Event, request: CallRequest) -> list[str]:
    """Return a notice for each part of a request that this model does not get."""
    notices = []
    images = [file.path.name for file in request.attachments if file.is_image]
    if images and at(description, "capabilities", "input", "image") is False:
        notices.append(cannot_see(model, images, "if it can see, add `image` to its `modalities.input` in OpenCode"))
    variants = at(description, "variants")
    effort = request.settings.effort
    if effort and isinstance(variants, dict) and effort not in variants:
        notices.append(f"ignored the effort {effort!r}, since {model} has {', '.join(variants) or 'no variants'}")
    return notices
