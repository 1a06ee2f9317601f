"""Which pieces of a text must stay behind because of a secret."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from syncmill.sync.markdown import Piece, is_numbered


def secret_kinds(found: Sequence[Piece], secret_lines: Mapping[int, str], *, whole_steps: bool = True) -> list[str]:
    """Name for each piece the kind of secret that holds it back, or nothing.

    A heading or a lead-in takes along all that is under it, which would say something else without it. With
    `whole_steps`, so does one step of a numbered list.
    """
    if not secret_lines:
        return [""] * len(found)
    kinds = []
    kinds_by_text: dict[str, str] = {}
    for piece in found:
        lines = [*piece.overlaps(secret_lines), *(line for line in piece.heading_lines if line in secret_lines)]
        reasons = [secret_lines[line] for line in lines]
        reasons += [kinds_by_text[lead] for lead in piece.leads if lead in kinds_by_text]
        if piece.overlaps(secret_lines):
            kinds_by_text[piece.text] = reasons[0]
        kinds.append(reasons[0] if reasons else "")
    return _spread_over_steps(found, kinds) if whole_steps else kinds


def _spread_over_steps(found: Sequence[Piece], kinds: Sequence[str]) -> list[str]:
    spread = []
    pairs = zip(found, kinds, strict=True)
    for (are_steps, _), group in groupby(pairs, lambda pair: (is_numbered(pair[0].text), pair[0].opened_at)):
        own = [kind for _, kind in group]
        spread += [max(own)] * len(own) if are_steps else own
    return spread
