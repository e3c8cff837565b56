"""The grammatical forms that a rule takes, each rewritten as a line for an instruction file."""

import re
from dataclasses import dataclass
from enum import IntEnum

from memorybot.distill.builtin.lexicon import (
    NOT_A_VERB,
    PRACTICE_VERB,
    PROCESS_NOUN,
    PRODUCT_VERB,
    PROGRAM,
    VERB,
)


class Force(IntEnum):
    REQUEST = 0  # "run the tests": a rule only if something else says that it is meant to last
    CORRECTION = 1  # "don't use npm": a rule if it is said twice
    STANDING = 2  # "never use npm"


@dataclass(frozen=True)
class Form:
    text: str
    force: Force


_MODAL = r"(?:should|must|need to|have to|want(?: you)? to|are supposed to)"
_ADDRESS = (
    rf"(?:(?:(?:you|we) {_MODAL}|i (?:want|need) you to|(?:can|could) you(?: please)?|to|please"
    r"|make sure (?:to|(?:that )?you)|remember to|let's|i(?:'d)? prefer (?:that )?you"
    r"|it(?:'s| is) important (?:that (?:you|we)|to)) )?"
)
_ANY_VERB = rf"(?:{VERB}\b|(?!{NOT_A_VERB}\b)[a-z-]{{3,}}(?<![^e]ed)(?<!ing)(?<![^s]s)\b)"
_CONTRAST = r"\b(?:instead of|rather than|not|never)\b"
_DONT = r"(?:don't|do not)"
_WORK = rf"(?:[\w-]+ ){{0,2}}{PROCESS_NOUN}(?: \w+)?"
_UNLESS_ASKED = (
    r"(?:unless (?:i|we) (?:\w+ly )?(?:ask|tell|say).*|unless (?:\w+ly )?(?:asked|told)(?: to)?"
    r"|without asking(?: me)?(?: first)?)"
)
_SUBJECT = r"(?:[\w`./-]+ ){1,5}"

_FEATURE = re.compile(
    rf"(?:always|never) {PRODUCT_VERB} (?:the |.*\b(?:when|while|if)\b)|always (?:show(?! me)|display|hide|render) ",
    re.IGNORECASE,
)

# Tried in order against a whole clause. The rule is the groups, joined; "don't" stands for an empty one.
_FORMS = {
    Force.STANDING: (
        rf"{_ADDRESS}(always|never)(?:,? (?:ever|always|never))*,? ({_ANY_VERB}.*)",
        rf"we ((?:always|never) {PRACTICE_VERB} .+)",
        rf"(we only {PRACTICE_VERB} .+)",
        rf"we ((?:use|prefer) .+{_CONTRAST}.+|prefer .+ over .+)",
        rf"we ({_DONT} (?:use|commit|allow|mock|force.push|squash) .+)",
        rf"({_DONT} {VERB} .+(?:\bby hand|\bmanually|[,;] we (?:use|prefer) .+))",
        rf"({_DONT} {VERB}\b.*\b{_UNLESS_ASKED})",
        rf"({_DONT} {VERB} .+ (?:in|to) (?:commit messages|commits|pr (?:titles|descriptions)|branch names))",
        rf"{_ADDRESS}(use `?{PROGRAM}`?,? (?:and )?{_CONTRAST} `?{PROGRAM}`?(?: (?:for|to) (?!the\b).+)?)",
        rf"{_ADDRESS}(use [^,]+, never [^,]+)",
        r"((?:errors|exceptions|functions|types|timestamps) (?:should|must) (?:always|never) be \w+ed .+)",
        rf"({_WORK} (?:(?:should|must) (?:always|never|only)|(?:always|never) {VERB}) .+)",
        rf"({_WORK} (?:are \w+ed|go|live|belong) .+, (?:not|never) .+)",
        rf"((?:all|every|each) (?:{_WORK}|new [\w -]{{1,30}}) (?:must|needs?) .+)",
    ),
    Force.CORRECTION: (
        rf"(?:{_DONT} forget|remember|you (?:keep forgetting|always forget)) to ({_ANY_VERB} .+)",
        rf"{_ADDRESS}({_DONT} (?!worry|bother|care|think|know|see|need|want){_ANY_VERB}.*)",
        rf"()(?:not to|(?:you|we) (?:shouldn't|should not|must not)) ({VERB} .+)",
        r"(stop (?:using|adding|creating|editing|writing|committing|making) .+)",
        rf"{_ADDRESS}((?:use|run) .+{_CONTRAST}.+|(?:prefer|avoid|only use) .+)",
        rf"((?:we use(?! too )|{_SUBJECT}(?:should|must) (?:always|never)|(?:all|every) {_SUBJECT}must) .+)",
    ),
    Force.REQUEST: (
        r"(no \S+ .+)",
        rf"{_ADDRESS}(?:also )?({VERB} .+)",
        rf"({_SUBJECT}(?:should|must|go in|goes in|lives? in|belongs? in) .+)",
    ),
}
_PATTERNS = [(re.compile(form, re.IGNORECASE), force) for force, forms in _FORMS.items() for form in forms]
_EMPHATIC = re.compile(
    rf"^(?:(?:{_DONT}|you (?:shouldn't|should not|must not)|i {_DONT} want you to) ever"
    r"|under no circumstances(?: should you)?)\b",
    re.IGNORECASE,
)

_OCCASION = re.compile(
    r"(?:whenever|(?:every|each|any) ?time|before|after|when|while|if|for|in|inside|under|within|on)\b", re.I
)
_OCCASION_OF_WORK = re.compile(rf"\b(?:you|we|{PROCESS_NOUN}|(?<!is )(?<!are )\w+ing)\b", re.IGNORECASE)
_PLACE = re.compile(
    r"(?:in|inside|under|within|for) (?:the )?(?:`?[\w.@-]+/[\w./*-]*`?(?: \w+)?"
    r"|\S+ (?:package|folder|directory|dir|module|crate|service|workspace)|backend|frontend)",
    re.IGNORECASE,
)
_STATE = re.compile(r"we(?:'re| are) (?:still )?(?:in )?[\w.-]+$", re.IGNORECASE)
_MAIN_CLAUSE = re.compile(
    rf",(?: so| then)? | (?=(?:we|you) (?:{_MODAL}|always|never|only) |(?<!we )(?<!you )(?:always|never) "
    r"|(?<!to )(?:to )?make sure |you also (?:need|have) to )"
    r"|(?<!\bto)(?<!\bwe)(?<!\byou)(?<!\band)(?<!\bor)(?<!ing) "
    r"(?=(?:run|use|regenerate|update) [^,]+(?:, not [^,]+)?$)",
    re.IGNORECASE,
)
_EVERY_TIME = re.compile(
    r"\b(?:(?:whenever|(?:every|each|any) ?time) (?:you|we)\b|(?:before|after|with|for) (?:every|each) "
    rf"{PROCESS_NOUN})"
    r"|^(?:before|when) (?!running|calling|showing|loading|sending)\w+ing (?:an?|any|new) "
    rf"|^when (?:you (?:write|add|create)|writing|adding|creating) {PROCESS_NOUN}(?<=s),",
    re.IGNORECASE,
)
_HABITUAL = re.compile(
    r"\bbefore (?:committing|pushing|merging|(?:open|creat)ing|you (?:commit|push))\b", re.I
)
_TOPIC_FIRST = re.compile(rf"(?:for )?({PROCESS_NOUN}),? ((?:you|we) {_MODAL} .+)", re.IGNORECASE)


def parse(sentence: str) -> Form | None:
    form = _with_occasion(sentence) or _with_topic(sentence) or _clause(sentence)
    if form is None:
        return None
    if _EVERY_TIME.search(form.text):
        return Form(form.text, Force.STANDING)
    return Form(form.text, max(form.force, Force.CORRECTION)) if _HABITUAL.search(form.text) else form


def _clause(text: str) -> Form | None:
    text = _EMPHATIC.sub("never", text)
    for pattern, force in _PATTERNS:
        if match := pattern.fullmatch(text):
            rule = " ".join(group or "don't" for group in match.groups())
            return Form(rule, Force.REQUEST if _FEATURE.match(rule) else force)
    return None


def _with_occasion(sentence: str) -> Form | None:
    """ "Before opening a PR we should run lint" becomes "Before opening a PR, run lint"."""
    for boundary in _MAIN_CLAUSE.finditer(sentence):
        occasion, rest = sentence[: boundary.start()], sentence[boundary.end() :]
        rest = re.sub(r"^you also ", "you ", rest)
        if _STATE.match(occasion):
            occasion = f"while {occasion}"
        if " " in occasion and _OCCASION.match(occasion) and (main := _clause(rest)):
            # "If the list is empty, never call the API" specifies code, and sets no rule of work.
            about_work = (
                _OCCASION_OF_WORK.search(occasion)
                or _PLACE.fullmatch(occasion)
                or rest.lower().startswith("we always")
            )
            text = re.sub(rf" {re.escape(occasion)}$", "", main.text, flags=re.IGNORECASE)
            return Form(
                f"{occasion}, {text}", main.force if about_work else min(main.force, Force.CORRECTION)
            )
    return None


def _with_topic(sentence: str) -> Form | None:
    """ "Release you need to run `make dist`" becomes "For releases, run `make dist`"."""
    match = _TOPIC_FIRST.fullmatch(sentence)
    main = _clause(match[2]) if match else None
    if match is None or main is None:
        return None
    topic = match[1] + "s" * bool(re.search(r"(?i)(?:t|pr|log|release|migration)$", match[1]))
    return Form(f"for {topic.lower()}, {main.text}", main.force)
