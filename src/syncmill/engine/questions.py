"""Telling a question from an answer, in a task and in a reply that came with no edits.

Question marks are read in any script. Which phrases are mere courtesies is known for the commonest languages, and in
the others it is told from the task: after a real answer to a question, a last question is one.
"""

import re

from syncmill.memory.lessons import without_lessons
from syncmill.system.regex import regex

_SEARCHED_CHARACTERS = 20_000
_ANSWER_MIN_CHARACTERS = 12


def _any_of(*patterns: str) -> re.Pattern[str]:
    return regex("|".join(patterns), re.IGNORECASE | re.MULTILINE)


_NOT_PROSE = _any_of(
    r"^[ \t]*(?P<fence>`{3,}|~{3,})(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)",
    r"(?P<ticks>`+)[^`\n]+(?P=ticks)",
    r"\b[a-z][a-z+]{1,9}://\S*[^\s?]",
    r"^(?: {4}|\t)(?![ \t]*(?:[-*]|\d+[.)]) ).*",  # indented code, but no nested list
    r"^[ \t]*>.*",
    r"\"[^\"\n]*\"|\u201c[^\u201d\n]*\u201d|\u00ab[^\u00bb\n]*\u00bb|\u300c[^\u300d\n]*\u300d|(?<!\w)'[^'\n]*'(?!\w)",
    r" \? \S+ : ",  # a conditional expression
    r"(?:[$*+=(,]|\\\w|\])\?+",  # the shell's status, a pattern or a placeholder
)
# Latin, full-width, Arabic, Greek, Ethiopic and the interrobang.
_MARKS = "?\uff1f\u061f\u037e\u1367\u203d"
_SENTENCE_END = regex(r"(?<=[.!?;\u061f\u037e\u0964])[*_)]*\s+|(?<=[\u3002\uff01\uff1f])|\n")
_QUESTION = _any_of(
    rf"\w\W{{0,3}}[{_MARKS}][!*_)\s]*$",
    r"[\u0370-\u03ff\u1f00-\u1fff];$",  # Greek is mostly typed with a semicolon
    r"\u055e|^\u00bf",  # Armenian marks the stressed word, and Spanish also the start
    r"(?:ですか|ますか|でしょうか|吗|까요|습니까)[。.]?$",
)
_REQUEST_FOR_INPUT = _any_of(
    r"\bplease (?:clarify|confirm|specify|choose|decide|pick)\b",
    r"\b(?:tell me|let me know|I need to know) (?:which|whether)\b",
    r"\bI need (?:your (?:decision|answer|confirmation)|you to (?:choose|decide|confirm|clarify))\b",
)
_PLEASANTRY = _any_of(
    r"\b(?:any|some)thing (?:else|more|further)\b|\b(?:any|other|more|further) questions\b|\bwhat else\b",
    r"\b(?:that|this) (?:help|answer|clear)|\bmake sense\b|\bneed (?:any )?(?:more|further)\b|\bmore details?\b",
    r"\b(?:noch etwas|sonst noch|weitere fragen|hilft (?:dir |ihnen )?das|autre chose|d.autres questions)\b",
    r"\b(?:algo más|otra pregunta|mais alguma|algo mais|qualcos.altro|nog iets|что-(?:то|нибудь) ещ[её])",
    r"[他ほ]か?に(?:何か|も|ご)|还有(?:什么|其他|别的)|더 (?:궁금|필요)",
)
_OFFER = _any_of(
    r"^\W*(?:(?:would|do) you (?:also )?(?:like|want|need)|want|need|shall I)\b",
    r"^\W*(?:möchte(?:st du|n sie)|voulez-vous|veux-tu|souhaitez-vous|quieres|quiere|desea|quer que|vuoi|хотите)\b",
)
_CHOICE = _any_of(
    r"\b(?:or|which|mean|oder|welche\w*|ou|quel\w*|lequel|laquelle|cuál|qual\w*|oppure|или|како\w+)\b",
    r"\w o \w|还是|哪|それとも|どちら|どれ|아니면|어느",
)
_LEAVE_TO_WORK = _any_of(r"\b(?:proceed|go ahead|go on|continue|instead|anyway|first|fix|implement|apply|change)\b")

_FORBIDS_CHANGES = _any_of(
    r"\b(?:do not|don.t|without) (?:chang|edit|modify|touch|writ|mak)\w* "
    r"(?:anything|any (?:files?|code|changes|edits)|(?:the )?(?:files|code)|changes)(?: yet)?\s*(?:[.!;,)]|$)",
    r"\b(?:change nothing|(?:just|only) (?:answer|explain|tell me))\s*(?:[.!;,)]|$)",
)
_ASKS_TO_BE_TOLD = _any_of(
    r"\A\W*(?:(?:please|can you|could you) )*"
    r"(?:explain|describe|(?:tell|show) me|summari[sz]e|list|find out|review|analy[sz]e|check (?:if|whether))\b",
    r"\A\W*(?:where|what|why|how|which|who) (?:is|are|was|does|do|did|would)\b",
)
_ASKS_FOR_WORK = _any_of(
    r"^\W*(?:(?:can|could|would|will) (?:you|we)|why (?:not|don.t)|kannst du|können sie|peux-tu|pouvez-vous|puedes)\b",
    r"(?:^\W*|, |\b(?:and|then|please) )"
    r"(?:fix|add|change|make|write|implement|remove|delete|rename|update|refactor|create|replace|move|document)\b",
)


def wants_an_answer(task: str) -> bool:
    """True if a task asks to be told something, and not for a change."""
    sentences = _sentences(task)
    if any(_FORBIDS_CHANGES.search(sentence) for sentence in sentences):
        return True
    if not sentences or any(_ASKS_FOR_WORK.search(sentence) for sentence in sentences[1:]):
        return False
    first = sentences[0]
    if told := _ASKS_TO_BE_TOLD.search(first):
        return not _ASKS_FOR_WORK.search(f"it{first[told.end() :]}")
    return bool(_QUESTION.search(first)) and not _ASKS_FOR_WORK.search(first)


def question_in(reply: str, *, is_answer_wanted: bool) -> str:
    """Return a reply that waits for the user's decision, whole since its choices belong to it. Otherwise nothing."""
    reply = without_lessons(reply).strip()
    sentences = _sentences(reply)
    for position, sentence in enumerate(sentences):
        if not _is_question(sentence):
            continue
        before = sentences[:position]
        after = sentences[position + 1 :]
        if _needs_an_answer(sentence, before, after, is_answer_wanted):
            return reply
    return ""


def _needs_an_answer(question: str, before: list[str], after: list[str], is_answer_wanted: bool) -> bool:
    """Tell a question that the work depends on from a courtesy, and from one that the reply answers itself."""
    offers_a_choice = bool(_CHOICE.search(question))
    if _says_something(before):
        if _PLEASANTRY.search(question):
            return False
        if _OFFER.search(question):
            if is_answer_wanted:
                return False
            return offers_a_choice or bool(_LEAVE_TO_WORK.search(question))
    if is_answer_wanted and _says_something([*before, *after]):
        return offers_a_choice and not _says_something(after)
    return True


def _says_something(sentences: list[str]) -> bool:
    """True if there is a statement among these, other than a list of choices."""
    statements = [text for text in sentences if not _is_question(text) and not text.startswith(("-", "*"))]
    return sum(len(text.encode()) for text in statements) >= _ANSWER_MIN_CHARACTERS


def _is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence) or _REQUEST_FOR_INPUT.search(sentence))


def _sentences(text: str) -> list[str]:
    """Split a text into sentences, with a plain word in place of any code, address or quotation."""
    prose = _NOT_PROSE.sub(" something", text[:_SEARCHED_CHARACTERS])
    return [sentence.strip() for sentence in _SENTENCE_END.split(prose) if sentence.strip()]
