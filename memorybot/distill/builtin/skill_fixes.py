"""Corrections to a skill in use. The skill is their occasion, so "run the linter first" stands alone in it."""

import re

from memorybot.distill.builtin.jargon import is_about_the_product
from memorybot.distill.builtin.lexicon import CODING_VERB, FILLER, VERB, pattern
from memorybot.distill.builtin.statements import is_unsure, without_next_task
from memorybot.distill.standalone import dangling_reference
from memorybot.records import Setting
from memorybot.text import CODE_SPAN

_TURNS = 2
_DO = (
    rf"(?:{VERB}|{CODING_VERB}|announce|attach|back up|clear|close|draft|drain|flush|get|invalidate|notify|ping"
    r"|post|purge|re-?run|reset|seed|show|source|stage|stash|switch|take|upload|warm|watch)\b"
)
_PROTEST = (
    r"(?:no+|nope|nah|wrong(?: \w+)?|wait|stop|actually|oops|whoa|careful|h(?:old|ang) on|not "
    r"(?:quite|like that|so fast)"
    r"|(?:that|this|it)(?:'s| is| was) (?:wrong|backwards|incorrect|the wrong \w+|not (?:right|correct|how [\w ]+))"
    r"|you (?:forgot|missed|skipped) (?:a step|one step|something)|(?:one|a) step(?:'s| is) missing|missing step"
    r"|(?:the|this|that) (?:\w+ )?skill(?:'s| is)? (?:(?:missing|misses|needs|lacks|skips) (?:a|one|another) step"
    r"|wrong|out of date|outdated))"
)
_OPENING = pattern(
    rf"(?:(?P<protest>{_PROTEST})(?:[,.:;!]+ *| [-\u2013\u2014]+ |$"
    rf"| (?=(?:no|wait|you|we|don't|use|run|always|never|first)\b))|(?P<actually>actually )|{FILLER}\b[ ,.:!-]*)*"
)
_OMITTED = pattern(
    r"(?:you (?:also )?(?:forgot to|(?:were|are) (?:supposed|meant) to|failed to|didn't|did not|never)"
    rf"|(?:the|this) skill (?:should|must|needs to)(?: also)?(?: say to)?) ({_DO} .+)"
)
_SHOULD_HAVE = pattern(r"you should(?:'ve| have) (\w+) (.+)")
_IRREGULAR = {
    "ran": "run",
    "built": "build",
    "made": "make",
    "written": "write",
    "sent": "send",
    "kept": "keep",
}
_SKIPPED = pattern(
    r"(?:you (?:forgot(?: about)?|skipped|missed|left out)|(?:you're|the skill is) missing) "
    r"(?!(?:to|an?|one|some\w*|my|that|it)\b)"
    r"([^,;:]+?)(?: again)?(?:(?:[,;:.]| -) (.+))?"
)
_REQUIRED = r"(?:ha(?:s|ve) to|must|needs? to|should|(?:is|are) supposed to)"
_ADDRESSED = pattern(rf"(?:(?:you|we) (?:also )?(?P<must>{_REQUIRED})|make sure (?:to|you)|remember to) ")
# To fix or to look at something is a task, whenever it is due.
_IMPERATIVE = pattern(
    rf"(?:(?:before|after) [^,]+, )?(?:always |only |first,? |also )?(?!fix|try|show|explain){_DO} .+"
)
_FORBIDS = pattern(rf"(?:don't|do not|never) {_DO} .+")
_OUR_WAY = pattern(rf"we (?:always |only |never |don't )?{_DO} .+")
_RELEASES = pattern(r"we (?:deploy|name|post|publish|release|sign|squash|tag) ")
_STATES = pattern(
    rf"(?!(?:i|you|we|it|they|that|there|what)\b)(?:(?!we |you )\S+ ){{1,5}}?(?:(?P<must>{_REQUIRED})|go"
    rf"(?:es)?|comes?|runs?|happens?|belongs?|gets? \w+ed) .+"
)
_RATHER = pattern(r"it(?:'s| is| should be) (\S+(?: \S+){0,2}?),? not (\S+(?: \S+){0,2})")
_ORDERS = pattern(r"\b(?:before|after|first(?! (?!and|then)\w)|^first|last$|until)\b")
_CONTRASTS = pattern(r"\b(?:instead|rather than|not|only)\b")
# "Use X, plain Y wipes the cache" says what is wrong with the other way.
_WARNS = pattern(r"(?:use|run) .+[,;] (?:plain|bare|otherwise|without) \S+ .+")
_ONE_OFF = pattern(
    r"\b(?:i|me|my|now|just|here|later|tomorrow|already|once more|then (?:stop|continue)|that one|step \d)\b"
    r"|https?://|#\d|\blines? \d|\b(?=\w*\d)[0-9a-f]{7,}\b|\bthe (?:first|second|third|last) (?:one|option)"
)
_APPROVES = pattern(
    r"(?:yes|yep|yeah|sure|lgtm|go ahead|looks good|great|perfect|now|next|then)\b(?!.*\bbut\b)"
)


def follows_a_skill(setting: Setting) -> bool:
    # A plugin's skill, named with a colon, is not the repository's to correct.
    return bool(setting.skill) and ":" not in setting.skill and setting.turns_ago < _TURNS


def skill_fix(previous: str, sentence: str, following: str) -> str | None:
    """The line that a sentence asks for. Its neighbours may hold the protest, or say when a step is due."""
    if is_unsure(sentence) or _APPROVES.match(sentence):
        return None
    body, protests = _without_opening(re.sub(r"(?i)^[\w ]{2,20},? but ", "", sentence))
    said_before, protested = _without_opening(previous)
    body = re.sub(r"(?i),? (?:please|again|though)$", "", without_next_task(body))
    line = _omission(body, following) or _direction(body, protests or (protested and not said_before))
    if line is None or dangling_reference(line) or _ONE_OFF.search(CODE_SPAN.sub("code", line)):
        return None
    return line


def _without_opening(sentence: str) -> tuple[str, bool]:
    opening = _OPENING.match(sentence)
    assert opening
    return sentence[opening.end() :], bool(opening["protest"] or opening["actually"])


def _omission(body: str, following: str) -> str | None:
    if match := _OMITTED.fullmatch(body):
        return match[1]
    if (match := _SHOULD_HAVE.fullmatch(body)) and (verb := _infinitive(match[1])):
        return f"{verb} {match[2]}"
    if match := _SKIPPED.fullmatch(body):
        when = re.fullmatch(r"(?i)(?:it|they|that) (.+)", match[2] or following)
        stated = f"{match[1]} {when[1]}" if when else ""
        return stated if _STATES.fullmatch(stated) else f"don't skip {match[1]}"
    return None


def _infinitive(participle: str) -> str | None:
    guesses = (_IRREGULAR.get(participle, participle), *(participle[:-cut] for cut in (1, 2, 3)))
    return next((each for each in (*guesses, f"{participle[:-3]}y") if re.fullmatch(_DO, each)), None)


def _direction(body: str, protests: bool) -> str | None:
    """Without a protest it must forbid, or insist on an order: "run the tests before merging" is a next task."""
    body = re.sub(r"(?i)^(?:you|we) (?:shouldn't|should not|mustn't|must not|can't) ", "don't ", body)
    addressed = _ADDRESSED.match(body)
    line = body[addressed.end() :] if addressed else body
    orders, contrasts = bool(_ORDERS.search(line)), bool(_CONTRASTS.search(line))
    if _FORBIDS.fullmatch(line) or _WARNS.fullmatch(line):
        return re.sub(r", (?=plain|bare|otherwise|without)", "; ", line)
    if _OUR_WAY.fullmatch(line):
        return line if protests or orders or contrasts or _RELEASES.match(line) else None
    if (match := _RATHER.fullmatch(line)) and re.search(r"[`#/_-]", line):
        return f"use {match[1]}, not {match[2]}"
    if (stated := _STATES.fullmatch(line)) and not addressed:
        if is_about_the_product(line):
            return None
        is_placed = bool(re.search(r"\b(?:go(?:es)?|belongs?) (?:in|to|under) ", line))
        if (orders and (protests or stated["must"])) or (
            protests and (contrasts or is_placed or stated["must"])
        ):
            return line
    if _IMPERATIVE.fullmatch(line):
        insists = bool(addressed and addressed["must"])
        says_how = orders or contrasts or insists or bool(re.search(r"(?i)`| --\w|^use .+ for ", line))
        return line if (protests and says_how) or (insists and orders) or ", not " in line else None
    return None
