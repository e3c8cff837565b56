"""The conventional words by which a generator marks what it writes."""

import re

from memorybot.text import one_line

_AUTO = r"(?:auto|automatically|machine)[- ]?"
_GENERATED = rf"(?:{_AUTO})?generated"
_ORIGIN = r"(?: automatically)?(?: (?:by|from|with|using|via|on|at)\b.*)?"
_ITSELF = r"this (?:file|document|skill)"
_PART = r"(?:this|the following) (?:section|block|table|list)|(?:the )?\w+ below"
_DO_NOT_EDIT = r"(?:please )?(?:do not|don't|never) (?:(?:hand|manually|directly)[- ])?(?:edit|modify)"
_HOW = r"(?: directly| manually| by hand)*"
_CLAUSE_END = re.compile(r"[.!:;,](?=\s|$)|[|()\u2013\u2014\n]| -+ ")
_DECORATION = re.compile(r"^[^\w@.]+|(?<!\W)\W+$")
_LABELS = ("", "note", "notice", "warning", "important", "caution")
_OF_A_PART = re.compile(
    rf"(?:{_PART}) (?:is|are|was) (?:{_GENERATED}|managed by)\b.*"
    rf"|(?:{_DO_NOT_EDIT}|{_GENERATED})\b.*\b(?:below|section|block|between)\b.*"
)
_OF_A_FILE = re.compile(
    rf"@generated\b.*|(?:code |file )?(?:{_AUTO}generated{_ORIGIN}|{_GENERATED} file{_ORIGIN})"
    rf"|(?:code |file )?generated (?:automatically\b|by |from ).*|{_DO_NOT_EDIT}(?: {_ITSELF})?{_HOW}"
)
# In visible text, these may be about anything.
_IN_A_COMMENT = re.compile(
    rf"(?:code )?generated{_ORIGIN}|(?:{_ITSELF} is )?(?:managed by|synced from) .*|ansible managed"
)
_LABELS_A_PATH = re.compile(r":[* ]{0,9}`")
_MAX_LENGTH = 2000


def _clauses(text: str) -> list[str]:
    """A mark is a clause of its own, which tells "Do not edit" from "Do not edit generated files"."""
    parts = _CLAUSE_END.split(re.sub(r"[`*]|\[!\w+\]", "", text[:_MAX_LENGTH].lower()))
    bare = (_DECORATION.sub("", one_line(part)).strip("_") for part in parts)
    return [each for each in bare if each not in _LABELS]


def names_its_file(text: str, name: str = "") -> bool:
    """Whether it says that "this file", or the file of that name, is generated."""
    subject = f"{_ITSELF}|(?:this )?{re.escape(name.lower())}" if name else _ITSELF
    form = rf"(?:{subject}) (?:is|was|has been) (?:an? )?(?:{_GENERATED}|automatically compiled)\b"
    return any(each.startswith("@generated") or re.match(form, each) for each in _clauses(text))


def opens_with_mark(prose: str) -> bool:
    """After a colon or another clause, a mark is about what stands beside it."""
    introduces = prose.rstrip("* ").endswith(":") or (
        _LABELS_A_PATH.search(prose) and "generated" not in prose.lower()
    )
    return not introduces and any(map(_OF_A_FILE.fullmatch, _clauses(prose)[:1]))


def comment_has_mark(comment: str) -> bool:
    return any(_OF_A_FILE.fullmatch(each) or _IN_A_COMMENT.fullmatch(each) for each in _clauses(comment))


def comment_marks_a_part(comment: str) -> bool:
    return any(map(_OF_A_PART.fullmatch, _clauses(comment)))
