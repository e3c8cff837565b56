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
    VICE,
    VIRTUE,
    pattern,
)
from memorybot.distill.builtin.message import Sentence, own_sentences
from memorybot.distill.builtin.statements import CORRECTED, Statement, statement_in
from memorybot.records import Evidence
from memorybot.text import CODE_SPAN
from memorybot.wording import terms

_OPENING = pattern(
    r"^(?:@[\w.-]+[,:]? |\W?(?:just )?(?:an? |one )?(?:(?:small|minor|tiny|style|quick|general) )?"
    r"(?:nit(?:pick)?|minor|suggestion|style|reminder|heads.up|psa|thing|issue|(?:non.)?block(?:ing|er)"
    r"|same (?:here|as (?:above|before|last time)))(?: \([\w -]+\))?(?:[:,\])]| [-\u2013\u2014]) *"
    # A verdict on the diff, before the rule.
    r"|(?:lgtm|(?:this )?looks \w+|(?:nice|good|great) \w+)(?: overall| to me)?,(?: but)? "
    r"|(?:this|that|it)\b[^;:]{1,80}(?:;| [-\u2013\u2014]) (?=we (?:always|never) ))+"
)
_AS_A_RULE = pattern(
    r"^(?:as a general rule|by convention|(?:for|in) future (?:prs|pull requests|changes|commits)"
    r"|(?:(?:project|repo|team|house) (?:convention|rule|style)|style guide)(?=:)"
    r"|(?:our|the) (?:convention|rule|policy)(?: here| in this \w+) is(?: to| that)?|our style is to)[,:]? "
)
_NEXT_STEP = pattern(r",? so (?:please|(?:can|could) (?:you|we)|let['\u2019]?s) .*")
# "We never log tokens" is about all code; "we never call `flush()`" and "we never log the token" about this.
_OUR_WAY = pattern(
    rf"^we (?=(?:always {VIRTUE}|never {VICE})"
    r" (?:[a-z-]+ )?(?:[a-z]{2,}s(?<![siu]s)|input|output|data|sql)\b)(?!.*\b(?:the|its|their|th[eo]se)\b)"
)
_AT_LEISURE = pattern(
    r"\b(?:whenever|any ?time) you(?:(?: are|['\u2019]re) (?:ready|free|back|done|happy)"
    r"|(?: can| want| like| wish),| (?:have|get|find) (?:a |the |some )?(?:time|chance|moment|minute|sec))"
)
_QUOTATION = re.compile(r'(?<!\S)["\u201c]([^"\u201c\u201d]+)["\u201d]')
_POLITE = pattern(r"^(?:(?:can|could) we|would you)(?= )")
_ASKS = pattern(r"\b(?:please|(?:can|could) you|should|need to|make sure)\b")
_NAMES_INSTRUCTION_FILE = pattern(rf"\b{INSTRUCTION_FILE}\b")
_LETS = pattern(r"^let['\u2019]?s (not )?")
_THIS_PLACE = pattern(
    r" (?:here|(?:for|in|to) this(?: (?:change|pr|one|fix|file|case|function))?)(?: too| as well)?(?=[,.!?]|$)"
    r"|(?<=[\w`]) here(?= instead| rather|, not)|,? (?:too|as well)(?=[.!?]*$)"
)
_OPINION = pattern(r"\b(?:i think|i feel|imh?o|personally|ideally|i'd|i would|seems?|looks like|lol|jk)\b")
_ASIDE = pattern(
    r"^(?:\w+,? )?(?:(?:remember|keep in mind|the (?:rule|convention|policy) is)(?! to|:)"
    r"|(?:i|we) (?:said|agreed) to |for future reference.*\b(?:was|were|had|came)\b)"
)
_ABSOLUTE = pattern(r"(?:^|[,:] )(?:always|never) (?!always|never)(?=\w)")
# "When loading a file, skip its header" says what code does; "when adding a table, ..." what people do.
_OCCASION = pattern(r"(?:before|when) \w+ing ")
_ABOUT_WORK = pattern(rf"^\w+ (?:add|chang|commit|edit|introduc|merg|push|writ)\w*ing |\b{PROCESS_NOUN}\b")
_KNOWN_VERB = pattern(rf"(?:{VERB}|{CODING_VERB})\b")
# What the code under review does, or should: "we never use the result", "we always add one, so it is safe".
_DESCRIBES_CODE = pattern(
    r"\b(?:anyways?|anywhere|elsewhere|actually|currently|here|below|above|at (?:this|that) point|either way)\b"
    r"|, (?:so|right|but)\b|\b(?:if|when|unless|once|since|because) (?:the|it|there|they|we|`)"
    r'|"[^"]*\b(?:always|never|every|each)\b[^"]*"'
    r"|^(?:the|your|my) |^(?:whenever|(?:every|each|any) ?time) we\b"
    r"|\b(?:always|never) (?:return|go|start|try|give|tell|wait|load|read|set|pass) (?:the|an?|`)"
    r"|^(?:never|don't|we only|we use) (?:use |do )?(?:the \S+(?: \S+)?|`[^`]+` \w+|\w*_\w*)\.$"
    # These verbs are their own participles: "always set by the caller".
    r"|^(?:always|never) (?:set|run|put|read|split|cast) (?:at|by|in|into|on|to|from|after|before)\b"
    r"|^(?:all|every|each) .* needs? (?:\w+ing\b|the |an? (?:rebase|fix|update)\b)|\boption \w\b"
    # A saying has no object: "never give up".
    rf"|^(?:always|never) (?!{PRACTICE_VERB}\b)\w+(?: up| on| out)?[.,]"
)
# "We always add the header" is about one piece of code, and "we always run the linter" is not.
_ONE_THING = pattern(r"^(?:\w+,? )?we (?!.*\b(?:instead of|rather than)\b).*\bthe\b")
_REASON = pattern(r",? (?:because|since) .*")
# Asked for twice, these are still only what each diff needed.
_ROUTINE = pattern(
    r"^(?:rebase|merge|squash|review|test|do|open|keep|ship|bump|amend|push|commit)\b"
    r"|\b(?:conflicts?|typos?|a comment|a note|a todo|the same)\b"
)
_CHORE = pattern(r"\b(?:change(?:log|set)s?|docstrings?|release notes?|type (?:hints?|annotations?))\b")
_REQUESTED = pattern(rf"(?:{PRACTICE_VERB}|include|regenerate|update|wrap) ")

_CODE_LIKE = re.compile(
    rf"{CODE_SPAN.pattern}|(?<!\S)--\w|\b[a-z]+_[a-z_]+\b|\w\(\)|(?<![\w/:.])[\w.-]+/(?:\s|[.,]|$)"
    r"|\w\.(?:py|[jt]sx?|go|rs|rb|java|json|ya?ml|toml|lock|sql|sh|md|env)\b|\b(?:PRs?|CI|APIs?|CLI|SQL)\b"
)
_ENGINEERING = pattern(rf"\b{ENGINEERING}\b")
_OF_WORK = pattern(rf"\b(?:{ENGINEERING}|{PROCESS_NOUN}(?! the\b)|ci|api)\b")
_EVERYDAY_TOO = pattern(rf"\b{EVERYDAY_TOO}")
_NOT_IN_FORCE = pattern(
    r"\b(?:don'?ts?|do not|avoid|bad|wrong|anti-?patterns?|myths?|rejected|deprecated|obsolete|old|previous"
    r"|superseded|examples?|propos\w+|ideas?|options?|alternatives?|questions?|brainstorm\w*|drafts?)\b"
)


def written_statements(item: Evidence) -> Iterator[Statement]:
    is_note = item.origin.kind == "note"
    quotations = _QUOTATION.findall(item.text)
    for sentence in _sentences(item):
        if _AT_LEISURE.search(sentence.text) or any(sentence.text in each for each in quotations):
            continue
        text, is_local = _as_instruction(sentence.text)
        # Away from the diff, a bare imperative is likelier a line in a list of changes than a request.
        is_asked = item.origin.kind == "review" and bool(item.context or _ASKS.search(text))
        # "Changes to AGENTS.md:" introduces changes, and no rules.
        lasts = sentence.meant_to_last and (is_note or not _NAMES_INSTRUCTION_FILE.search(item.text))
        found = statement_in(replace(sentence, text=text, meant_to_last=lasts), hears_requests=is_asked)
        if found is None or (is_note and not _is_about_the_repository(sentence.text)):
            continue
        if found.force == Force.REQUEST and not _is_worth_hearing(found, text):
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
    text = _OUR_WAY.sub("", _AS_A_RULE.sub("as a rule, ", _NEXT_STEP.sub("", text)))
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
    if _ONE_THING.match(said) and not _OF_WORK.search(found.rule):
        return False
    # A reason describes code even where the rule does not.
    bare = _REASON.sub(".", found.rule)
    return not (is_local or _DESCRIBES_CODE.search(bare if _is_about_the_repository(bare) else found.rule))


def _is_worth_hearing(request: Statement, said: str) -> bool:
    if _ASIDE.match(said):
        return False
    if request.lasting:
        return not said.lower().startswith("remember:") or _is_about_the_repository(said)
    if not _REQUESTED.match(request.rule) or _ROUTINE.search(request.rule):
        return False
    return bool(_CHORE.search(request.rule)) or len(terms(request.rule)) >= 3


def _is_about_the_repository(sentence: str) -> bool:
    everyday = {word.lower() for word in _EVERYDAY_TOO.findall(sentence)}
    return bool(_CODE_LIKE.search(sentence) or _ENGINEERING.search(sentence)) or len(everyday) >= 2
