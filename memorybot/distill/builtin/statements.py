"""Finds the sentences of a message that state a rule."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memorybot.distill.builtin.forms import Force, Form, parse
from memorybot.distill.builtin.lexicon import FILLER, HEDGE, INSTRUCTION_FILE, LASTING, MOMENT
from memorybot.distill.builtin.tidy import normalise, tidy
from memorybot.distill.standalone import dangling_reference
from memorybot.text import CODE_SPAN, CUT_MARK
from memorybot.wording import sentences, terms

_EXPLICIT = 0.7
_MAX_SENTENCE = 400
# A longer message is mostly a task's specification or something pasted.
_SHORT_MESSAGE = 600

_PASTED = re.compile(r"^(?: {4}|\t| {0,3}[>|$+\u276f\u23fa\u23bf]|\s*(?://|/\*|\* @))")
_INTRODUCES_PASTE = re.compile(
    r"\b(?:says?|said|wrote|writes|reads|error|output|logs?|comments?|feedback|review|message|e-?mail|text"
    r"|prompt|following|this|requirements|spec)\b[^.]{0,30}:\s*$",
    re.IGNORECASE,
)
_LIST_MARKER = re.compile(r"^\s{0,3}(?:[-*#]|\d{1,2}[.)])\s+")
_FILLERS = re.compile(rf"^(?:(?:{FILLER}|i think)\b(?!-)[ ,.:!-]*)+", re.IGNORECASE)
_LASTING_FIRST = re.compile(rf"^{LASTING}\b[ ,:-]*", re.IGNORECASE)
_LASTING_LAST = re.compile(
    rf",? (?:(?!remember|keep){LASTING}|ever(?: again)?"
    r"|(?:and )?(?:add|put|write|note) (?:this|that|it) (?:down )?(?:to|in)"
    rf" (?:the |our |your )?@?{INSTRUCTION_FILE})$",
    re.IGNORECASE,
)
_AMBIGUOUS = re.compile(r"this (?:repo|project|code|mono)|future(?! ref)", re.IGNORECASE)
_REMEMBER_THAT = re.compile(
    rf"(?:remember (?:this|that)|(?:add|put|write|note|save) (?:this|that|it) .{{0,20}}{INSTRUCTION_FILE})",
    re.IGNORECASE,
)
_FILE = re.compile(rf"\b{INSTRUCTION_FILE}\b", re.IGNORECASE)
_RECORDING = re.compile(r"\b(?:add|note|put|write|document|mention|update|record)\b", re.IGNORECASE)
# What leads from the name of an instruction file to the rule that it holds, or should.
_FILE_TO_RULE = re.compile(
    r"(?:\bthat|:|\b(?:mention|says?|states?|makes? sure)(?: that| to)?,?|\btells you(?: to)?) ",
    re.IGNORECASE,
)
_RULE_IN_FILE = re.compile(
    rf"\b(?:hint|rule|note|line|instruction)s? (?:in|to) (?:the |our |your )?@?{INSTRUCTION_FILE} to (.+)",
    re.IGNORECASE,
)
_UNSURE = re.compile(rf"\b{HEDGE}\b", re.IGNORECASE)
_MOMENTARY = re.compile(rf"\b(?:{MOMENT}|here|anything)\b|https?://|#\d|\blines? \d", re.IGNORECASE)
_NEXT_TASK = re.compile(
    r"(?:[,;]| -)(?: and| so)? (?:now|then|please|can you|let's|fix|revert|undo|redo) ", re.I
)


@dataclass(frozen=True)
class Statement:
    rule: str
    quote: str
    confidence: float

    @property
    def explicit(self) -> bool:
        return self.confidence >= _EXPLICIT


def statements(message: str) -> list[Statement]:
    own = list(own_sentences(message))
    found = []
    for sentence, following in zip(own, [*own[1:], ""], strict=False):
        pinned = len(following) < 60 and bool(_REMEMBER_THAT.search(following))
        if statement := _statement(sentence, pinned, in_passing=len(message) > _SHORT_MESSAGE):
            found.append(statement)
    return found


def own_sentences(message: str) -> Iterator[str]:
    """The message's sentences, less code, quotations and what is introduced as someone else's."""
    fenced = False
    for line in message.split("\n"):
        if line.count("```") % 2 or line.lstrip().startswith(("~~~", '"""')):
            fenced = not fenced
        elif not fenced and not _PASTED.match(line):
            if _INTRODUCES_PASTE.search(line[-80:]) and not _REMEMBER_THAT.search(line):
                return
            whole = (each.strip(" \\") for each in sentences(_LIST_MARKER.sub("", line)))
            yield from (each for each in whole if len(each) <= _MAX_SENTENCE and CUT_MARK.strip() not in each)


def _statement(sentence: str, pinned: bool, in_passing: bool) -> Statement | None:
    plain = normalise(sentence)
    if _UNSURE.search(plain):
        return None
    if form := _about_instruction_file(plain):
        lasting = True
    else:
        body, lasting = _without_frame(plain)
        asks = "?" in sentence[-4:] and not re.match(r"(?:can|could) you\b", body, re.IGNORECASE)
        form = None if asks else parse(body)
    if form is None:
        return None
    lasting = lasting or pinned
    text = _without_next_task(form.text)
    prose = CODE_SPAN.sub("code", text)
    if lasting or (form.force == Force.STANDING and not in_passing):
        confidence = 0.75 + 0.05 * form.force + 0.1 * lasting - 0.05 * ("i think" in plain.lower())
    elif form.force >= Force.CORRECTION and not _MOMENTARY.search(prose) and not dangling_reference(text):
        confidence = 0.3 if in_passing else 0.5
    else:
        return None
    if len(terms(text)) < (1 if confidence >= _EXPLICIT else 2) and not dangling_reference(text):
        return None
    return Statement(tidy(text), sentence, round(confidence, 2))


def _without_frame(sentence: str) -> tuple[str, bool]:
    """Strips "ok so", and "from now on" and its kin, which mark the rest as lasting."""
    body = re.sub(r",? (?:please|pls|thanks|ok|okay)$", "", _FILLERS.sub("", sentence), flags=re.IGNORECASE)
    markers = []
    while match := _LASTING_FIRST.match(body):
        markers.append(match[0])
        body = _FILLERS.sub("", body[match.end() :])
    if match := _LASTING_LAST.search(body):
        markers.append(match[0])
        body = body[: match.start()]
    if any(not _AMBIGUOUS.search(marker) for marker in markers):
        return body, True
    # "Add a test in this repo" is a task, and "in the future we should support Windows" a plan.
    advice = any("future" in marker.lower() for marker in markers) and not re.match(r"(?i)(?:we|i)\b", body)
    return body, bool(markers) and (advice or _corrects(body))


def _corrects(body: str) -> bool:
    form = parse(body)
    return form is not None and form.force >= Force.CORRECTION


def _about_instruction_file(sentence: str) -> Form | None:
    """The rule in "add to CLAUDE.md that ..." or "doesn't AGENTS.md say to ...?"."""
    mention = _FILE.search(sentence)
    if mention is None:
        return None
    if match := _RULE_IN_FILE.search(sentence):
        return parse(match[1])
    for link in _FILE_TO_RULE.finditer(sentence, mention.end()):
        rest = _FILLERS.sub("", sentence[link.end() :])
        form = parse(rest)
        adjacent = link.start() - mention.end() <= 1 and "skill" not in mention[0].lower()
        if form and (adjacent or form.force == Force.STANDING):
            return form
        if adjacent and link[0].strip() in ("that", ":") and _RECORDING.search(sentence, 0, mention.start()):
            return Form(rest, Force.REQUEST)
    return None


def _without_next_task(rule: str) -> str:
    """ "Never edit dist/, now fix the build" ends at the comma."""
    match = _NEXT_TASK.search(rule)
    return rule[: match.start()] if match and parse(rule[: match.start()]) else rule
