"""Code's checks on a lesson, whichever engine wrote it."""

import re
from collections.abc import Collection, Mapping

from memorybot.distill.standalone import dangling_reference
from memorybot.knowledge.safety import problem_with
from memorybot.records import Dropped, Evidence, Lesson, Quote
from memorybot.redact import PLACEHOLDERS, redact
from memorybot.text import CODE_SPAN, one_line
from memorybot.wording import terms

_URL = re.compile(r"\w{1,20}://[^\s`)]*[\w/]")
# Code spans, and bare flags, file names, hosts and paths.
_NAME = re.compile(
    rf"{CODE_SPAN.pattern}|(?<!\S)(?:--\w[\w-]*|[\w./-]*(?:\w\w\.[a-z]{{2}}|/\w+/)[\w./-]*(?<!\.))"
)
_MIN_QUOTE_LENGTH = 8


def verify(lesson: Lesson, sources: Mapping[str, Evidence]) -> Lesson | Dropped:
    quotes = tuple(quote for quote in lesson.quotes if _occurs(quote, sources))
    lesson = lesson.but(quotes=quotes)
    if not quotes:
        return Dropped(lesson=lesson, why="unverified", detail="its quote is not in the source that it names")
    if problem := problem_with(lesson.text) or _private(lesson.text):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    if word := dangling_reference(lesson.text):
        return Dropped(lesson=lesson, why="unclear", detail=f'"{word}" needs the conversation to make sense')
    if problem := _unsupported(lesson, [sources[quote.origin.id] for quote in quotes], sources.values()):
        return Dropped(lesson=lesson, why="unverified", detail=problem)
    return lesson


def _occurs(quote: Quote, sources: Mapping[str, Evidence]) -> bool:
    source, text = sources.get(quote.origin.id), one_line(quote.text)
    if source is None or not text:
        return False
    whole = one_line(source.text)
    return text == whole or (len(text) >= _MIN_QUOTE_LENGTH and text in whole)


def _unsupported(lesson: Lesson, cited: list[Evidence], others: Collection[Evidence]) -> str | None:
    """A real quote can still be attached to a rule that came from nowhere."""
    said = " ".join(item.text for item in cited)
    seen = terms(" ".join([said, *(item.context for item in cited)]))
    if not terms(lesson.text) & terms(said):
        return "it has no word in common with its source"
    if any(url not in said for url in _URL.findall(lesson.text)):
        return "it holds a URL that its source does not"
    for span in (each for each in _NAME.findall(lesson.text) if not terms(each) <= seen):
        # A neighbouring message may spell out what the cited one only hints at.
        name = span.strip("`").lower()
        if not any(name in f"{item.text} {item.context}".lower() for item in others):
            return f"it names {span}, which its source does not"
    return None


def _private(rule: str) -> str | None:
    if redact(rule) != rule or any(placeholder in rule for placeholder in PLACEHOLDERS):
        return "it rests on a secret or an e-mail address"
    return "it names a path on one person's machine" if "~/" in rule else None
