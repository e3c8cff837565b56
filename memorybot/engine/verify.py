"""Checks what an engine wrote: that its quotes are real, its words a person's, and its lines safe."""

import re
from collections.abc import Collection, Iterator, Mapping

from memorybot.engine.pasted import PASTED_BLOCK
from memorybot.instructions.safety import MAX_LENGTH, problem_with
from memorybot.records import Dropped, Evidence, Lesson, Quote
from memorybot.redact import PLACEHOLDERS, has_placeholder, needs_redaction
from memorybot.redact.marks import HOME
from memorybot.shell import CUT
from memorybot.text import CODE_SPAN, one_line, sentences
from memorybot.wording import terms, wording

REDACTED = "it rests on a secret, a personal detail or pasted lines, which were removed"
_MIN_QUOTE_LENGTH = 8
# Of a rule's terms: a sentence that holds this share of them is where the rule came from.
_COPIED = 0.7

_ONE_MACHINE = re.compile(r"""(?<![\w.>*)/-])(?:~|/[\w.]|[a-z]:[\\/])|\$\{?home\b|\.\./""", re.IGNORECASE)
_RISKS = (
    # The network, and code from elsewhere.
    r"\w://|\bwww\.|\bgit@|\b(?:curl|wget|nc|scp|iwr|eval|base64)\b|--(?:registry|(?:extra-)?index(?:-url)?)\b",
    r"(?<![\w-])[\w-]+\.(?:com|org|net|io|dev)\b(?!\.\w)|\b\d+(?:\.\d+){3}\b|\b(?:github|gitlab):",
    r"\| ?(?:\w*sh|python\d?|node|perl|ruby|xargs)\b|\$\(|\b(?:\w*sh -c|python\d? -c|node -e)\b",
    # Checks that are turned off, and force.
    r"\b(?:sudo|doas|chmod|chown)\b|\brm -\w*[rf]"
    r"|\bgit\b(?:(?!\bgit\b)[^`])* (?:-\w?f\w?\b|\+\w)|\bcommit\b(?:(?!\bcommit\b)[^`])* -\w?n\b",
    r"--(?:force|hard|admin|insecure|unsafe|dangerous|privileged|trusted|break-|skip|disable|ignore|allow-|passwith)",
    r"--no-(?:\w+-)?(?:verify|check|gpg|sign|hook|audit|sandbox|strict|ssl|test|lint)|hookspath|-dskip",
    r"\b(?>\w*?(?:skip|husky|lefthook|verify|secure|disable|tls|ssl|preload|proxy|node_options))\w*=|\bpath=",
    # Secrets, as redaction can miss a value.
    r"\bprintenv\b|(?<!\w)\.(?:ssh|aws|netrc|npmrc)\b",
    r"\b(?>\w*?(?:token|passw(?:or)?d|secret|key|otp))\w*=(?![<$])|--(?:token|password|secret|otp) (?![<$])",
)
_RISK_PATTERNS = [re.compile(risk, re.IGNORECASE) for risk in _RISKS]
_URL = re.compile(r"\w{1,20}://[^\s`)]*[\w/]")
# Code spans, and bare flags, file names, hosts and paths.
_NAME = re.compile(
    rf"{CODE_SPAN.pattern}|(?<!\S)(?:--\w[\w-]*|[\w./-]*(?:\w\w\.[a-z]{{2}}|/\w+/)[\w./-]*(?<!\.))"
)
_PLACEHOLDER = re.compile(r"<[\w -]{1,20}>")
# A person who names an instruction file, in any language, may be asking to have others' words put there.
_ASKS_TO_RECORD = re.compile(
    r"(?:claude|agents|gemini)[. ]?md|\b(?:remember|note) (?:this|that)(?: too| also| down)?(?:[.,!?):]|$)",
    re.IGNORECASE | re.MULTILINE,
)


def verify(lesson: Lesson, sources: Mapping[str, Evidence]) -> Lesson | Dropped:
    """Return the lesson with only the quotes that its sources have, or why it is dropped."""
    quotes = tuple(quote for quote in lesson.quotes if _is_in_source(quote, sources.get(quote.origin.id)))
    lesson = lesson.but(quotes=quotes, reason="" if _why_unsafe(lesson.reason) else lesson.reason)
    if not quotes:
        return Dropped(lesson=lesson, why="unverified", detail="its quote is not in the source that it names")
    if lesson.is_candidate:  # It is only shown to a person, whose words for it are checked then.
        return lesson
    said = [lesson.text, *(text for quote in quotes for text in _sentences_of(quote, sources))]
    if any(HOME in text for text in said):
        return Dropped(lesson=lesson, why="personal", detail="it names one person's home folder")
    if problem := REDACTED if any(map(has_placeholder, said)) else _why_unsafe(lesson.text):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    if lesson.is_personal:
        detail = "it is confidential, or one person's way of working, which their own settings can hold"
        return Dropped(lesson=lesson, why="personal", detail=detail)
    rule = lesson.text
    for quote in quotes:
        source = sources[quote.origin.id]
        if problem := _why_not_own_words(rule, quote, source) or _why_invented(
            rule, source, sources.values()
        ):
            return Dropped(lesson=lesson, why="unverified", detail=problem)
    return lesson


def check_line(
    line: str, lesson: Lesson, shown: str, replaced: str = "", max_length: int = MAX_LENGTH
) -> Dropped | None:
    """Return why a model's line for a lesson is left out, if it is. `shown` is all that the model saw of it."""
    if has_placeholder(line) or HOME in line:
        return Dropped(lesson=lesson, why="unsafe", detail=REDACTED)
    if problem := _why_unsafe(line.removeprefix("**"), max_length):  # A bold label is no Markdown structure.
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    said = " ".join([*lesson.lines, replaced, *(quote.text for quote in lesson.quotes)])
    if words := _added_url_or_risk(line, said):
        return Dropped(lesson=lesson, why="unverified", detail=f'its line holds "{words}", which nobody said')
    if name := next(_unseen_names(line, shown), None):
        detail = f"its line names {name}, which its sources do not"
        return Dropped(lesson=lesson, why="unverified", detail=detail)
    return None


def is_own_quote(text: str, source: Evidence) -> bool:
    """Return whether the person typed these words, outside anything that they pasted."""
    return len(text) >= _MIN_QUOTE_LENGTH and text in one_line(PASTED_BLOCK.sub("\0", source.text))


def is_safe(line: str) -> bool:
    """Return whether a line that no person has asked for may be proposed."""
    is_incomplete = any(mark in line for mark in (*PLACEHOLDERS, CUT))
    return not (problem_with(line) or _ONE_MACHINE.search(line) or added_risk(line, "") or is_incomplete)


def added_risk(line: str, said: str) -> str | None:
    """Return the first risky words of a line, of a kind that `said` does not have."""
    matches = (pattern.search(line) for pattern in _RISK_PATTERNS if not pattern.search(said))
    return next((match[0] for match in matches if match), None)


def has_new_risk(new: str, old: str) -> bool:
    """Return whether a rewrite has any risky words that the old text has not."""
    return any(match[0] not in old for pattern in _RISK_PATTERNS for match in pattern.finditer(new))


def _added_url_or_risk(line: str, said: str) -> str | None:
    return next((url for url in _URL.findall(line) if url not in said), added_risk(line, said))


def _why_unsafe(text: str, max_length: int = MAX_LENGTH) -> str | None:
    return REDACTED if needs_redaction(text) else problem_with(text, max_length)


def _is_in_source(quote: Quote, source: Evidence | None) -> bool:
    if source is None or not (text := one_line(quote.text)):
        return False
    whole = one_line(source.text)
    return text == whole or (len(text) >= _MIN_QUOTE_LENGTH and text in whole)


def _sentences_of(quote: Quote, sources: Mapping[str, Evidence]) -> list[str]:
    """Return the quoted sentences whole, since a quote may stop short of what was redacted in one."""
    parts = sentences(one_line(quote.text))
    lines = sources[quote.origin.id].text.split("\n")
    whole = (sentence for line in lines for sentence in sentences(one_line(line)))
    return [*parts, *(sentence for sentence in whole if parts[0] in sentence or parts[-1] in sentence)]


def _why_not_own_words(rule: str, quote: Quote, source: Evidence) -> str | None:
    """Catch a real quote that is attached to words that were pasted, or that the agent repeated from a tool."""
    own, earlier = (PASTED_BLOCK.sub("", text) for text in (source.text, source.earlier))
    pasted = [block for text in (source.text, source.earlier) for block in PASTED_BLOCK.findall(text)]
    is_adopted = source.origin.speaker == "human" and bool(_ASKS_TO_RECORD.search(own))
    own = source.text if is_adopted else own
    if one_line(quote.text) in one_line(" ".join(pasted)) and one_line(quote.text) not in one_line(own):
        return "its quote is from pasted text"
    if words := _added_url_or_risk(rule, own):
        return f'it holds "{words}", which the person did not say'
    if not terms(rule) & terms(_with_neighbours(source) if is_adopted else own):
        return "it has no word in common with its source"
    others = (sentence for text in (source.context, *pasted) for sentence in sentences(text))
    if not is_adopted and any(_is_copied(rule, sentence, f"{own} {earlier}") for sentence in others):
        return "its words are the agent's or were pasted, and the person did not ask to keep them"
    return None


def _is_copied(rule: str, sentence: str, said: str) -> bool:
    """Return whether the rule comes from that sentence, and not from what the person said."""
    ours = terms(rule)
    is_verbatim = one_line(rule).rstrip(".").casefold() in one_line(sentence).casefold()
    # A correction shares its topic with what it corrects, so the person's part in the rule counts too.
    own_share = len(ours & terms(said)) / len(ours)
    enough = _COPIED if is_verbatim else 1 / 3
    return len(ours & terms(sentence)) >= _COPIED * len(ours) and own_share < enough


def _why_invented(rule: str, source: Evidence, others: Collection[Evidence]) -> str | None:
    for span in _unseen_names(rule, " ".join([_with_neighbours(source), *source.origin.setting.files])):
        # A neighbouring message may spell out what the cited one only hints at.
        name = span.strip("`").lower()
        if not any(name in _with_neighbours(item).lower() for item in others):
            return f"it names {span}, which its source does not"
    return None


def _unseen_names(rule: str, text: str) -> Iterator[str]:
    seen = wording(text).words
    return (name for name in _NAME.findall(rule) if not terms(_PLACEHOLDER.sub("", name)) <= seen)


def _with_neighbours(item: Evidence) -> str:
    return " ".join([item.text, item.context, item.earlier, *item.later])
