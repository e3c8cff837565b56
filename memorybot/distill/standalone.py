"""Finds words that tie a rule to the conversation it was said in."""

import re

from memorybot.text import CODE_SPAN

_PROJECT = re.compile(r"\bthis (?:repo(?:sitory)?|project|codebase|monorepo|team)\b")
_DANGLING = re.compile(
    r"\b(?:this|these|those|the above|like so|like that|for now|right now|today|tonight|yet"
    r"|my (?:machine|laptop|computer|mac))\b"
    # "that" points at something after a verb or preposition; after a noun it starts a clause.
    r"|\b(?:do|use|to|for|of|in|on|with|from|about|into|at) that\b"
    r"|^(?:always |never |don't |do not )?(?!ensure|check|verify|confirm|assume|note)\w+ that\b"
    r"|\bthat(?: again| one| way)?[.!]?$|\bthere[.!]?$"
    # A pronoun this early has nothing to stand for.
    r"|^(?:(?:always|never|don't|do not|we|only|make) ){0,2}(?:\w+ )?(?:it|them|they)\b"
)


def dangling_reference(rule: str) -> str | None:
    prose = _PROJECT.sub("project", CODE_SPAN.sub("code", rule).lower())
    match = _DANGLING.search(prose)
    return match[0].rstrip(".!") if match else None
