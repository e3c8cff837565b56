"""The words in which people wave a written rule aside. They only choose what a model reads."""

import re

from memorybot.text import one_line

_FILE = r"(?:claude|agents?|gemini)[. ]?md|cursorrules|copilot-instructions"
_WRITING = (
    rf"(?:{_FILE}|rules?|instructions?|guidelines?|guidance|conventions?|polic(?:y|ies)|requirements?"
    r"|skill|memory|(?:that|the|this) (?:line|note|bit|part|section) (?:about|on|in|saying))"
)
_DISMISSAL = (
    r"(?:ignor\w+|disregard\w*|forget|never ?mind|out.?dated|out.of.date|obsolete|stale|wrong|incorrect|old"
    r"|dead|gone|drop\w*|scrap\w*|ditch\w*|retired?|abolished|left.?over|predates|got rid|lifted"
    r"|(?:n['\u2019]?t|not|stop) (?:follow\w*|appl\w+|true|valid|hold|matter|listen\w*|care))"
)
_NEAR = r"\b.{0,120}?\b"
_PLAIN_CUE = re.compile(
    rf"\b{_WRITING}{_NEAR}(?:{_DISMISSAL}|any ?more|no longer)\b|\b{_DISMISSAL}{_NEAR}{_WRITING}\b",
    re.IGNORECASE,
)
_FAINT_CUE = re.compile(
    rf"{_FILE}|\b(?:any ?more|(?:no|any) longer|out.?dated|out.of.date|obsolete|disregard|ever again|for good"
    r"|these days|nowadays|(?:we|i)(?:['\u2019]ve| have)? (?:stopped|quit|dropped|abandoned|gave up|moved (?:away|off))"
    r"|(?:we|that|it) used to|you can stop|(?:don['\u2019]?t|stop) bother\w*)\b",
    re.IGNORECASE,
)


def seems_to_dismiss(text: str) -> bool:
    return bool(_PLAIN_CUE.search(one_line(text)))


def is_worth_reading(text: str) -> bool:
    """The cues are English, so a message in another language passes only by naming an instruction file."""
    return seems_to_dismiss(text) or bool(_FAINT_CUE.search(one_line(text)))
