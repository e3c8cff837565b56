"""Whether a rule makes sense to a reader who was not there, and tells them something."""

import re

from memorybot.text import CODE_SPAN
from memorybot.wording import terms

_PROJECT = re.compile(r"\bthis (?:repo(?:sitory)?|project|codebase|monorepo|team)\b")
_DANGLING = re.compile(
    r"\b(?:this|these|those|the above|the other(?! hand)|like so|like that|for now|right now|today|tonight|yet)\b"
    # "that" points at something after a verb or preposition; after a noun it starts a clause.
    r"|\b(?:do|use|to|for|of|in|on|with|from|about|into|at) that\b"
    r"|^(?:always |never |don't |do not )?(?!ensure|check|verify|confirm|assume|note)\w+ that\b"
    r"|(?<!does )(?<!handles )\bthat(?: again| one| way)?[.!]?$|\bthere[.!]?$"
    # A pronoun this early has nothing to stand for.
    r"|^(?:(?:always|never|don't|do not|we|only|make) ){0,2}(?:\w+ )?(?:it|them|they)\b"
)
_NOT_A_NAME = (
    r"(?!(?i:an?|the|me|us|you|them|someone|for|before|first|permission|questions?|users?|maintainers?"
    r"|claude|codex|copilot|cursor|gemini|git|github|agents?)\b)"
)
_NAMES_SOMEONE = re.compile(
    rf"\b(?i:ask|ping|check with|talk to) {_NOT_A_NAME}(?:[A-Z][a-z]+\b|[a-z]+ (?:before|first)\b)"
    rf"|\b{_NOT_A_NAME}[A-Z][a-z]+ (?:said|asked|insists|hates|likes|told)\b"
)
_TEMPER = re.compile(r"!!|\b(?:fuck\w*|shit\w*|(?:god)?damn\w*|idiots?|stupid|wtf|ffs)\b", re.IGNORECASE)
# A rule made of these alone is one that any project would give, and that nobody can check.
_PLATITUDES = terms(
    """accurate assume assumptions bad best better break bugs careful carefully changes check clean clear code
    common complex complicated correct correctly double efficient elegant errors everything follow give good great
    guess high idiomatic job keep lazy maintainable mistakes much nice overengineer over engineer possible practices
    proper properly quality readable right robust sense simple sloppy standards step stuff things think thorough
    thoroughly tidy too try up well work your"""
)


def unclear_because(rule: str) -> str | None:
    if word := dangling_reference(rule):
        return f'"{word}" needs the conversation to make sense'
    return impolite_because(rule) or ("it is general advice" if terms(rule) <= _PLATITUDES else None)


def impolite_because(line: str) -> str | None:
    prose = CODE_SPAN.sub("code", line)
    if _NAMES_SOMEONE.search(prose):
        return "it names a person"
    return "it was said in temper" if _TEMPER.search(prose) else None


def dangling_reference(rule: str) -> str | None:
    prose = _PROJECT.sub("project", CODE_SPAN.sub("code", rule).lower())
    match = _DANGLING.search(prose)
    return match[0].rstrip(".!") if match else None
