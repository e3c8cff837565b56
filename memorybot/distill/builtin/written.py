"""Rules in what was not said to an agent: reviews, descriptions, chat and documents.

Most of a review is about one diff, and most of a chat is not about the repository, so more is asked of them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from memorybot.distill.builtin.forms import Force
from memorybot.distill.builtin.lexicon import (
    CODING_VERB,
    ENGINEERING,
    EVERYDAY_TOO,
    INSTRUCTION_FILE,
    PRACTICE_VERB,
    PROCESS_NOUN,
    VERB,
)
from memorybot.distill.builtin.message import Sentence, own_sentences
from memorybot.distill.builtin.statements import CORRECTED, Statement, statement_in
from memorybot.records import Evidence
from memorybot.text import CODE_SPAN
from memorybot.wording import terms


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_OPENING = _pattern(
    r"^(?:@[\w.-]+[,:]? |\W?(?:(?:small|minor|tiny|style) )?"
    r"(?:nit(?:pick)?|minor|suggestion|style|reminder|heads.up|psa|same (?:here|as (?:above|before|last time)))"
    r"(?: \([\w -]+\))?(?:[:,\])]| [-\u2013\u2014]) *)+"
)
_POLITE = _pattern(r"^(?:(?:can|could) we|would you)(?= )")
_ASKS = _pattern(r"\b(?:please|(?:can|could) you|should|need to|make sure)\b")
_NAMES_INSTRUCTION_FILE = _pattern(rf"\b{INSTRUCTION_FILE}\b")
_LETS = _pattern(r"^let['\u2019]?s (not )?")
_THIS_PLACE = _pattern(
    r" (?:here|(?:for|in|to) this(?: (?:change|pr|one|fix|file|case|function))?)(?: too| as well)?(?=[,.!?]|$)"
    r"|(?<=[\w`]) here(?= instead| rather|, not)|,? (?:too|as well)(?=[.!?]*$)"
)
_OPINION = _pattern(r"\b(?:i think|i feel|imh?o|personally|ideally|i'd|i would|seems?|looks like|lol|jk)\b")
_ASIDE = _pattern(r"^(?:\w+,? )?(?:remember|keep in mind|the (?:rule|convention|policy) is)(?! to|:)")
_ABSOLUTE = _pattern(r"(?:^|[,:] )(?:always|never) (?!always|never)(?=\w)")
# "When loading a file, skip its header" says what code does; "when adding a table, ..." what people do.
_OCCASION = _pattern(r"(?:before|when) \w+ing ")
_ABOUT_WORK = _pattern(rf"^\w+ (?:add|chang|commit|edit|introduc|merg|push|writ)\w*ing |\b{PROCESS_NOUN}\b")
_KNOWN_VERB = _pattern(rf"(?:{VERB}|{CODING_VERB})\b")
# What the code under review does, or should: "we never use the result", "we always add one, so it is safe".
_DESCRIBES_CODE = _pattern(
    r"\b(?:anyways?|anywhere|elsewhere|actually|currently|here|below|above|at (?:this|that) point|either way)\b"
    r"|, (?:so|right|but)\b|\b(?:if|when|unless|once|since|because) (?:the|it|there|they|we|`)"
    r'|"[^"]*\b(?:always|never|every|each)\b[^"]*"'
    r"|^(?:the|your|my) |^(?:whenever|(?:every|each|any) ?time) we\b"
    r"|\b(?:always|never) (?:return|go|start|try|give|tell|wait|load|read|set|pass) (?:the|an?|`)"
    r"|^(?:never|don't|we only|we use) (?:use |do )?(?:the \S+(?: \S+)?|`[^`]+` \w+|\w*_\w*)\.$"
)
# Asked for twice, these are still only what each diff needed.
_ROUTINE = _pattern(
    r"^(?:rebase|merge|squash|review|test|do|open|keep|ship|bump|amend|push|commit)\b"
    r"|\b(?:conflicts?|typos?|a comment|a note|a todo|the same)\b"
)
_CHORE = _pattern(r"\b(?:change(?:log|set)s?|docstrings?|release notes?|type (?:hints?|annotations?))\b")
_REQUESTED = _pattern(rf"(?:{PRACTICE_VERB}|include|regenerate|update|wrap) ")

_CODE_LIKE = re.compile(
    rf"{CODE_SPAN.pattern}|(?<!\S)--\w|\b[a-z]+_[a-z_]+\b|\w\(\)|(?<![\w/:.])[\w.-]+/(?:\s|[.,]|$)"
    r"|\w\.(?:py|[jt]sx?|go|rs|rb|java|json|ya?ml|toml|lock|sql|sh|md|env)\b|\b(?:PRs?|CI|APIs?|CLI|SQL)\b"
)
_ENGINEERING = _pattern(rf"\b{ENGINEERING}\b")
_EVERYDAY_TOO = _pattern(rf"\b{EVERYDAY_TOO}")
_NOT_IN_FORCE = _pattern(
    r"\b(?:don'?ts?|do not|avoid|bad|wrong|anti-?patterns?|myths?|rejected|deprecated|obsolete|old|previous"
    r"|superseded|examples?|propos\w+|ideas?|options?|alternatives?|questions?|brainstorm\w*|drafts?)\b"
)


def written_statements(item: Evidence) -> Iterator[Statement]:
    is_note = item.origin.kind == "note"
    for sentence in _sentences(item):
        text, is_local = _as_instruction(sentence.text)
        # Away from the diff, a bare imperative is likelier a line in a list of changes than a request.
        is_asked = item.origin.kind == "review" and bool(item.context or _ASKS.search(text))
        # "Changes to AGENTS.md:" introduces changes, and no rules.
        lasts = sentence.meant_to_last and (is_note or not _NAMES_INSTRUCTION_FILE.search(item.text))
        found = statement_in(replace(sentence, text=text, meant_to_last=lasts), hears_requests=is_asked)
        if found is None or (is_note and not _is_about_the_repository(sentence.text)):
            continue
        if found.force == Force.REQUEST and (
            _ASIDE.match(text) or not (found.lasting or _is_specific(found))
        ):
            continue
        if found.explicit and not _is_standing(found, text, is_local):
            found = replace(found, confidence=CORRECTED)
        yield replace(found, quote=sentence.text)


def _sentences(item: Evidence) -> list[Sentence]:
    """A document's passage is read under its heading, and after the line that introduces its list."""
    if item.origin.agent != "notes":
        return own_sentences(item.text)
    if _NOT_IN_FORCE.search(item.context):
        return []
    lead = item.context.rpartition(" / ")[2] if item.context.endswith(":") else ""
    return [each for each in own_sentences(f"{lead}\n{item.text}") if each.text in item.text]


def _as_instruction(sentence: str) -> tuple[str, bool]:
    """ "nit: could we use X here?" as "could you use X?", and whether it pointed at one place."""
    text = _POLITE.sub("could you", _OPENING.sub("", sentence))
    text = _LETS.sub(lambda match: "don't " if match[1] else "please ", text)
    general = _THIS_PLACE.sub("", text)
    return general, general != text


def _is_standing(found: Statement, said: str, is_local: bool) -> bool:
    if _OPINION.search(said) or said.rstrip().endswith("?"):
        return False
    if found.lasting:
        return True
    absolute = _ABSOLUTE.search(found.rule)
    if absolute and not _KNOWN_VERB.match(found.rule, absolute.end()):
        return False
    if not absolute and _OCCASION.match(found.rule) and not _ABOUT_WORK.search(found.rule):
        return False
    return not (is_local or _DESCRIBES_CODE.search(found.rule))


def _is_specific(request: Statement) -> bool:
    if not _REQUESTED.match(request.rule) or _ROUTINE.search(request.rule):
        return False
    return bool(_CHORE.search(request.rule)) or len(terms(request.rule)) >= 3


def _is_about_the_repository(sentence: str) -> bool:
    everyday = {word.lower() for word in _EVERYDAY_TOO.findall(sentence)}
    return bool(_CODE_LIKE.search(sentence) or _ENGINEERING.search(sentence)) or len(everyday) >= 2
