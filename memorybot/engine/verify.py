"""Code's checks on what an engine wrote, whichever it is."""

import re
from collections.abc import Collection, Iterator, Mapping

from memorybot.instructions.safety import MAX_LENGTH, problem_with
from memorybot.records import Dropped, Evidence, Lesson, Quote
from memorybot.redact import PLACEHOLDERS, is_marked, needs_redaction
from memorybot.redact.marks import HOME
from memorybot.shell import CUT
from memorybot.text import CODE_SPAN, one_line
from memorybot.wording import sentences, terms, wording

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
_PATTERNS = [re.compile(risk, re.IGNORECASE) for risk in _RISKS]


def added_risk(line: str, said: str) -> str | None:
    """The first risky words of a line, of a kind that `said` does not have."""
    found = (pattern.search(line) for pattern in _PATTERNS if not pattern.search(said))
    return next((match[0] for match in found if match), None)


def has_new_risk(new: str, old: str) -> bool:
    """Tell whether a rewrite has any risky words that the old text has not."""
    return any(found[0] not in old for pattern in _PATTERNS for found in pattern.finditer(new))


def is_safe(line: str) -> bool:
    """For a line that no person has asked for."""
    is_incomplete = any(each in line for each in (*PLACEHOLDERS, CUT))
    return not (problem_with(line) or _ONE_MACHINE.search(line) or added_risk(line, "") or is_incomplete)


_URL = re.compile(r"\w{1,20}://[^\s`)]*[\w/]")
# Code spans, and bare flags, file names, hosts and paths.
_NAME = re.compile(
    rf"{CODE_SPAN.pattern}|(?<!\S)(?:--\w[\w-]*|[\w./-]*(?:\w\w\.[a-z]{{2}}|/\w+/)[\w./-]*(?<!\.))"
)
_PASTED = re.compile(r"^ {0,3}(?:```|~~~).*?(?:^ {0,3}(?:``|~~)|\Z)|^ {0,3}>[^\n]*", re.MULTILINE | re.DOTALL)
# A person who names an instruction file, in any language, may be asking to have others' words put there.
_ASKS_TO_RECORD = re.compile(
    r"(?:claude|agents|gemini)[. ]?md|\b(?:remember|note) (?:this|that)(?: too| also| down)?(?:[.,!?):]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"<[\w -]{1,20}>")
REDACTED = "it rests on a secret, a personal detail or pasted lines, which were removed"
_MIN_QUOTE_LENGTH = 8
# Of a rule's terms: a sentence that holds this share of them is where the rule came from.
_COPIED = 0.7


def verify(lesson: Lesson, sources: Mapping[str, Evidence]) -> Lesson | Dropped:
    quotes = tuple(quote for quote in lesson.quotes if _occurs(quote, sources))
    lesson = lesson.but(quotes=quotes, reason="" if _unsafe(lesson.reason) else lesson.reason)
    if not quotes:
        return Dropped(lesson=lesson, why="unverified", detail="its quote is not in the source that it names")
    if lesson.is_candidate:  # It is only shown to a person, whose words for it are checked then.
        return lesson
    said = [lesson.text, *(each for quote in quotes for each in _sentences_of(quote, sources))]
    if any(HOME in each for each in said):
        return Dropped(lesson=lesson, why="personal", detail="it names one person's home folder")
    if problem := REDACTED if any(map(is_marked, said)) else _unsafe(lesson.text):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    if lesson.is_personal:
        detail = "it is confidential, or one person's way of working, which their own settings can hold"
        return Dropped(lesson=lesson, why="personal", detail=detail)
    for quote in quotes:
        source = sources[quote.origin.id]
        problem = _borrowed(lesson.text, quote, source) or _invented(lesson.text, source, sources.values())
        if problem:
            return Dropped(lesson=lesson, why="unverified", detail=problem)
    return lesson


def check_line(
    line: str, lesson: Lesson, shown: str, replaced: str = "", max_length: int = MAX_LENGTH
) -> Dropped | None:
    """Return why a model's line for a lesson is left out, if it is. `shown` is all that the model saw of it."""
    # A bold label is no Markdown structure.
    if (
        problem := REDACTED
        if is_marked(line) or HOME in line
        else _unsafe(line.removeprefix("**"), max_length)
    ):
        return Dropped(lesson=lesson, why="unsafe", detail=problem)
    said = " ".join([*lesson.lines, replaced, *(quote.text for quote in lesson.quotes)])
    if words := next((url for url in _URL.findall(line) if url not in said), added_risk(line, said)):
        return Dropped(lesson=lesson, why="unverified", detail=f'its line holds "{words}", which nobody said')
    if name := next(_unseen_names(line, shown), None):
        return Dropped(
            lesson=lesson, why="unverified", detail=f"its line names {name}, which its sources do not"
        )
    return None


def is_own_quote(text: str, source: Evidence) -> bool:
    """Whether the person typed these words, outside anything that they pasted."""
    return len(text) >= _MIN_QUOTE_LENGTH and text in one_line(_PASTED.sub("\0", source.text))


def _occurs(quote: Quote, sources: Mapping[str, Evidence]) -> bool:
    source, text = sources.get(quote.origin.id), one_line(quote.text)
    if source is None or not text:
        return False
    whole = one_line(source.text)
    return text == whole or (len(text) >= _MIN_QUOTE_LENGTH and text in whole)


def _sentences_of(quote: Quote, sources: Mapping[str, Evidence]) -> list[str]:
    """Whole, since a quote may stop short of what was removed from one."""
    parts = sentences(one_line(quote.text))
    lines = sources[quote.origin.id].text.split("\n")
    whole = (each for line in lines for each in sentences(one_line(line)))
    return [*parts, *(each for each in whole if parts[0] in each or parts[-1] in each)]


def _borrowed(rule: str, quote: Quote, source: Evidence) -> str | None:
    """A real quote can be attached to words that were pasted, or that the agent repeated from a tool."""
    own, earlier = (_PASTED.sub("", text) for text in (source.text, source.earlier))
    pasted = [match[0] for text in (source.text, source.earlier) for match in _PASTED.finditer(text)]
    is_adopted = source.origin.speaker == "human" and bool(_ASKS_TO_RECORD.search(own))
    own = source.text if is_adopted else own
    if one_line(quote.text) in one_line(" ".join(pasted)) and one_line(quote.text) not in one_line(own):
        return "its quote is from pasted text"
    if words := next((url for url in _URL.findall(rule) if url not in own), added_risk(rule, own)):
        return f'it holds "{words}", which the person did not say'
    if not terms(rule) & terms(_everything(source) if is_adopted else own):
        return "it has no word in common with its source"
    others = (each for text in (source.context, *pasted) for each in sentences(text))
    if not is_adopted and any(_is_copied(rule, each, f"{own} {earlier}") for each in others):
        return "its words are the agent's or were pasted, and the person did not ask to keep them"
    return None


def _is_copied(rule: str, sentence: str, said: str) -> bool:
    """A correction shares its topic with what it corrects, so the person's part in the rule counts too."""
    ours = terms(rule)
    is_verbatim = one_line(rule).rstrip(".").casefold() in one_line(sentence).casefold()
    own_share = len(ours & terms(said)) / len(ours)
    enough = _COPIED if is_verbatim else 1 / 3
    return len(ours & terms(sentence)) >= _COPIED * len(ours) and own_share < enough


def _invented(rule: str, source: Evidence, others: Collection[Evidence]) -> str | None:
    for span in _unseen_names(rule, " ".join([_everything(source), *source.origin.setting.files])):
        # A neighbouring message may spell out what the cited one only hints at.
        name = span.strip("`").lower()
        if not any(name in _everything(item).lower() for item in others):
            return f"it names {span}, which its source does not"
    return None


def _unseen_names(rule: str, text: str) -> Iterator[str]:
    seen = wording(text).words
    return (name for name in _NAME.findall(rule) if not terms(_PLACEHOLDER.sub("", name)) <= seen)


def _everything(item: Evidence) -> str:
    return " ".join([item.text, item.context, item.earlier, *item.later])


def _unsafe(text: str, max_length: int = MAX_LENGTH) -> str | None:
    return REDACTED if needs_redaction(text) else problem_with(text, max_length)
