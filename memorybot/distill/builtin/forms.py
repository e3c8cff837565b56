"""The grammatical forms that a rule takes, each rewritten as a line for an instruction file."""

import re
from dataclasses import dataclass
from enum import IntEnum

from memorybot.distill.builtin.lexicon import NOT_A_VERB, PRACTICE_VERB, PROCESS_NOUN, PRODUCT_VERB, VERB


class Force(IntEnum):
    REQUEST = 0  # "run the tests": a rule only if something else says that it is meant to last
    CORRECTION = 1  # "don't use npm": a rule if it is said twice
    STANDING = 2  # "never use npm"


@dataclass(frozen=True)
class Form:
    text: str
    force: Force


_MODAL = r"(?:should|must|need to|have to|want(?: you)? to|are supposed to)"
_ADDRESS = rf"(?:(?:you|we) {_MODAL}|i (?:want|need) you to|(?:can|could) you(?: please)?|to|please)"
_ANY_VERB = rf"(?:{VERB}\b|(?!{NOT_A_VERB}\b)[a-z-]{{3,}}(?<![^e]ed)(?<!ing)(?<![^s]s)\b)"
_CONTRAST = r"\b(?:instead of|rather than|not|never)\b"

# Tried in order, against the start of a clause.
_FORMS = [
    (re.compile(pattern, re.IGNORECASE), template, force)
    for pattern, template, force in (
        (rf"(?:{_ADDRESS} )?((?:always|never) {PRODUCT_VERB}\b.+)", r"\1", Force.REQUEST),
        (
            rf"(?:{_ADDRESS} )?(always|never)(?:,? (?:ever|always|never))*,? ({_ANY_VERB}.*)",
            r"\1 \2",
            Force.STANDING,
        ),
        (rf"(?:make sure (?:to|you)|remember to) (always|never) ({_ANY_VERB}.*)", r"\1 \2", Force.STANDING),
        (rf"(?:(?:don't|do not) ever|under no circumstances) ({_ANY_VERB}.*)", r"never \1", Force.STANDING),
        (rf"we ((?:always|never) {PRACTICE_VERB} .+)", r"\1", Force.STANDING),
        (rf"(we only {PRACTICE_VERB} .+)", r"\1", Force.STANDING),
        (rf"we ((?:use|prefer) .+{_CONTRAST}.+|prefer .+ over .+)", r"\1", Force.STANDING),
        (r"we ((?:don't|do not) (?:use|commit|allow|mock|force.push|squash) .+)", r"\1", Force.STANDING),
        (
            rf"((?:[\w-]+ ){{0,2}}{PROCESS_NOUN}(?: \w+)? (?:should|must) (?:always|never|only) .+)",
            r"\1",
            Force.STANDING,
        ),
        (
            rf"((?:all|every|each) (?:[\w-]+ )?{PROCESS_NOUN}(?: \w+)? (?:must|needs?) .+)",
            r"\1",
            Force.STANDING,
        ),
        (r"(?:don't|do not) forget to (.+)", r"\1", Force.CORRECTION),
        (rf"remember to ({VERB} .+)", r"\1", Force.CORRECTION),
        (
            rf"(?:please )?((?:don't|do not) (?!worry|bother|care|think|know|see|need|want){_ANY_VERB}.*)",
            r"\1",
            Force.CORRECTION,
        ),
        (
            rf"(?:not to|(?:you|we) (?:shouldn't|should not|must not)) ({VERB} .+)",
            r"don't \1",
            Force.CORRECTION,
        ),
        (
            r"stop (using|adding|running|creating|editing|writing|committing|making) (.+)",
            r"avoid \1 \2",
            Force.CORRECTION,
        ),
        (
            rf"(?:{_ADDRESS} )?((?:use|run) .+{_CONTRAST}.+|(?:prefer|avoid|only use) .+)",
            r"\1",
            Force.CORRECTION,
        ),
        (r"((?:we use|(?:[\w`./-]+ ){1,4}(?:should|must) (?:always|never)) .+)", r"\1", Force.CORRECTION),
        (rf"(?:{_ADDRESS} )?(?:also )?({VERB} .+)", r"\1", Force.REQUEST),
        (
            r"((?:[\w`./-]+ ){1,5}(?:should|must|go in|goes in|lives? in|belongs? in) .+)",
            r"\1",
            Force.REQUEST,
        ),
    )
]

_OCCASION = re.compile(r"(?:whenever|(?:every|each|any) ?time|before|after|when|while|if|for|in|on)\b", re.I)
_STATE = re.compile(r"we(?:'re| are) (?:still )?(?:in )?[\w.-]+$", re.IGNORECASE)
_MAIN_CLAUSE = re.compile(
    rf",(?: so| then)? | (?=(?:we|you) (?:{_MODAL}|always|never|only) |(?<!we )(?<!you )(?:always|never) "
    r"|(?<!to )(?:to )?make sure )",
    re.IGNORECASE,
)
_EVERY_TIME = re.compile(
    r"\b(?:(?:whenever|(?:every|each|any) ?time) (?:you|we)\b|(?:before|after|with|for) (?:every|each) "
    rf"{PROCESS_NOUN})|^(?:before|when) \w+ing (?:an?|any|new) ",
    re.IGNORECASE,
)
_HABITUAL = re.compile(
    r"\bbefore (?:committing|pushing|merging|(?:open|creat)ing|you (?:commit|push))\b", re.I
)
_TOPIC_FIRST = re.compile(rf"((?:for )?{PROCESS_NOUN}),? ((?:you|we) {_MODAL} .+)", re.IGNORECASE)


def parse(sentence: str) -> Form | None:
    form = _with_occasion(sentence) or _with_topic(sentence) or _clause(sentence)
    if form is None:
        return None
    if _EVERY_TIME.search(form.text):
        return Form(form.text, Force.STANDING)
    return Form(form.text, max(form.force, Force.CORRECTION)) if _HABITUAL.search(form.text) else form


def _clause(text: str) -> Form | None:
    for pattern, template, force in _FORMS:
        if match := pattern.fullmatch(text):
            return Form(match.expand(template), force)
    return None


def _with_occasion(sentence: str) -> Form | None:
    """ "Before opening a PR we should run lint" becomes "Before opening a PR, run lint"."""
    for boundary in _MAIN_CLAUSE.finditer(sentence):
        occasion, rest = sentence[: boundary.start()], sentence[boundary.end() :]
        if _STATE.match(occasion):
            occasion = f"while {occasion}"
        if " " in occasion and _OCCASION.match(occasion) and (main := _clause(rest)):
            # "If the list is empty, never call the API" specifies code, and sets no rule of work.
            about_work = re.search(rf"\b(?:you|we|\w+ing|{PROCESS_NOUN})\b", occasion, re.IGNORECASE)
            text = re.sub(rf" {re.escape(occasion)}$", "", main.text, flags=re.IGNORECASE)
            return Form(
                f"{occasion}, {text}", main.force if about_work else min(main.force, Force.CORRECTION)
            )
    return None


def _with_topic(sentence: str) -> Form | None:
    """ "Migrations you need to run by hand" becomes "Migrations: run by hand"."""
    match = _TOPIC_FIRST.fullmatch(sentence)
    main = _clause(match[2]) if match else None
    return Form(f"{match[1]}: {main.text}", main.force) if match and main else None
