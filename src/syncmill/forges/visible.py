"""Reducing text from a forge to what a person sees on its page, so that nothing reaches an agent unseen."""

import html
import re
import unicodedata

from syncmill.system.text import without_colors

# Letters and marks that draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")
_UNDRAWN_CATEGORIES = ("Cc", "Cf", "Co", "Cs")
_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# A browser takes `<?` and `<!X` for the start of a comment too. In a block of HTML, one that is never closed hides
# all that follows.
_HIDDEN_HTML = re.compile(
    r"<!--.*?(?:-->|\Z)|<[?!][^>]*+>?|<(script|style|template|noscript|noembed|noframes|iframe|object|title)\b.*?(?:</\1\s*>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_TAG = re.compile(r"""<(/?[A-Za-z][\w-]*+)((?:"[^"]*+"|'[^']*+'|[^<>"'])*+)>""")
_ADDRESS = re.compile(r"""\b(?:href|src)\s*=\s*(?:"[^"\s]*"|'[^'\s]*')""", re.IGNORECASE)


def visible_characters(text: str) -> str:
    """Remove colours, control characters and the characters that draw nothing."""
    lines = re.sub("\r\n?|[\u2028\u2029]", "\n", without_colors(text))
    return _NOT_PLAIN.sub(lambda found: "" if _is_undrawn(found[0]) else found[0], lines)


def visible_markdown(text: str) -> str:
    """Remove HTML comments, unused link definitions and invisible characters. Code keeps all that it shows."""
    return visible_characters(_HIDDEN_HTML.sub("", html.unescape(text))).strip()


def _is_undrawn(character: str) -> bool:
    return unicodedata.category(character) in _UNDRAWN_CATEGORIES or _BLANK.match(character) is not None
