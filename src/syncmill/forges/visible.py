"""Reducing text from a forge to what a person sees on its page, so that nothing reaches an agent unseen."""

import re
import unicodedata

from syncmill.system.text import without_colors

# Letters and marks that draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")
_UNDRAWN_CATEGORIES = ("Cc", "Cf", "Co", "Cs")
_NOT_PLAIN = re.compile(r"[^\t\n -~]")
_UNSHOWN_ELEMENT = r"<(?P<element>script|style|template|noscript|noembed|noframes|iframe|object)\b"
_TAG = r"""(?P<tag></?[A-Za-z](?:"[^"]*+"|'[^']*+'|[^<>"'])*+>)"""
# A browser takes `<?` and `<!X` for the start of a comment too. One that is never closed hides all that follows.
_IN_HTML = re.compile(
    rf"<!--.*?(?:-->|\Z)|<[?!][^>]*+>?|{_UNSHOWN_ELEMENT}.*?(?:</(?P=element)\s*>|\Z)|{_TAG}", re.DOTALL | re.IGNORECASE
)
_IN_PROSE = re.compile(
    r"(?P<code>\\.|(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?)"
    rf"|<!--.*?(?:-->|\Z)|<\?.*?\?>|<![A-Z\[][^>]*+>|{_UNSHOWN_ELEMENT}.*?</(?P=element)\s*>|{_TAG}"
    r"|(?P<image>!\[)[^\]]*+(?=\][(\[])"
    r"""|(?P<link>\]\([^\s()]*+)\s++(?:"[^"]*+"|'[^']*+')(?=\s*\))""",
    re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(r"""\s++(?!(?:href|src)=["'][^\s"']*["'])[\w-]++\s*=\s*(?:"[^"]*+"|'[^']*+')""", re.IGNORECASE)


def visible_characters(text: str) -> str:
    """Remove colours, control characters and the characters that draw nothing."""
    lines = re.sub("\r\n?|[\u2028\u2029]", "\n", without_colors(text))
    return _NOT_PLAIN.sub(lambda found: "" if _is_undrawn(found[0]) else found[0], lines)


def visible_markdown(text: str) -> str:
    """Remove HTML comments, tooltips, unused link definitions and invisible characters. Code stays whole."""
    from markdown_it import MarkdownIt

    # Parsed as the forge saw it, since one invisible character can turn a fence into prose.
    text = re.sub("\r\n?", "\n", text)
    lines = [f"{line}\n" for line in text.split("\n")]
    shown = []
    position = 0
    for block in MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline").parse(text):
        if block.map is None or block.nesting:
            continue
        start, end = block.map
        shown.append(_IN_PROSE.sub(_shown_part, "".join(lines[position:start])))
        source = "".join(lines[start:end])
        position = end
        if block.type == "fence":  # of the words after its opening, only the language has any effect
            shown.append(source.replace(block.info, "".join(block.info.split()[:1]), 1))
        elif block.type == "code_block":
            shown.append(source)
        elif block.type == "html_block":
            shown.append(_IN_HTML.sub(_shown_part, source))
        elif block.type != "definition":
            shown.append(_IN_PROSE.sub(_shown_part, source))
        elif re.search(rf"\[{re.escape(block.meta['label'])}\](?!:)", text, re.IGNORECASE):
            shown.append(f"[{block.meta['label']}]: {block.meta['url']}\n")
    shown.append(_IN_PROSE.sub(_shown_part, "".join(lines[position:])))
    return visible_characters("".join(shown)).strip("\n").rstrip()


def _shown_part(found: re.Match[str]) -> str:
    parts = found.groupdict()
    if parts["tag"]:
        return _ATTRIBUTE.sub("", parts["tag"])
    return parts.get("code") or parts.get("image") or parts.get("link") or ""


def _is_undrawn(character: str) -> bool:
    return unicodedata.category(character) in _UNDRAWN_CATEGORIES or _BLANK.match(character) is not None
