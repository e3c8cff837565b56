"""Compares short rules by their words, keeping track of what each one forbids.

Overlap alone cannot tell "use pnpm, never npm" from its reverse, so a term carries a sign.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

import snowballstemmer

from memorybot.text import CODE_SPAN

# Besides function words: verbs and emphasis that people swap freely when they restate a rule.
_FILLER = frozenset(
    """a about after again all also always an and any anymore are as at be because been before being by can
    could did do does doing each ever every for from had has have here i if in instead into is it its just
    let me must my need needs of on or our please rather really shall should so sure than that the their them
    then there these they this those to us via want was we were when whenever which while will with without
    would you your
    add added adding create created creating ensure generate include make makes making open opened opening
    prefer use used uses using write writing""".split()  # noqa: SIM905
)
_NEGATIONS = frozenset(
    "never not no dont doesnt cant cannot mustnt shouldnt avoid stop forbidden".split()  # noqa: SIM905
)
_ALIASES = {
    "prs": "pr",
    "docs": "doc",
    "documentation": "doc",
    "repository": "repo",
    "env": "environment",
    "deps": "dependency",
    "modify": "edit",
    "touch": "edit",
}
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|\s(?:but|because|since|[-\u2013\u2014]+)\s|[()]")
# Scripts without spaces are compared a character at a time.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)\s+")


@dataclass(frozen=True)
class Wording:
    terms: frozenset[str]
    forbidden: tuple[str, ...]
    order: frozenset[str]
    code: frozenset[str]


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(_ALIASES.get(word, word)))


@lru_cache(maxsize=20_000)
def wording(text: str) -> Wording:
    plain = re.sub(r"['\u2019]s\b|['\u2019]", "", text.casefold())
    plain = re.sub(r"\bpull[ -]requests?\b", "pr", plain)
    plain = re.sub(r"\b(?:instead of|rather than)\b", "not", plain)
    if "prefer" in plain:
        plain = re.sub(r"\bover\b", "not", plain)
    terms: set[str] = set()
    forbidden: dict[str, None] = {}
    for clause in _CLAUSE_END.split(plain):
        words = _WORD.findall(clause)
        # "Never commit without tests" asks for tests; it does not forbid commits.
        can_negate = "without" not in words
        negated = False
        for word in words:
            if word in _NEGATIONS:
                negated = can_negate
            elif word not in _FILLER:
                terms.add(_stem(word))
                if negated:
                    forbidden[_stem(word)] = None
    order = frozenset(re.findall(r"\b(?:before|after)\b", plain))
    return Wording(frozenset(terms), tuple(forbidden), order, frozenset(CODE_SPAN.findall(plain)))


def terms(text: str) -> frozenset[str]:
    return wording(text).terms


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]


def agree(first: Wording, second: Wording) -> bool:
    """Whether the two point the same way on the terms that they share."""
    if first.order and second.order and not first.order & second.order:
        return False
    shared = first.terms & second.terms
    ours, theirs = shared.intersection(first.forbidden), shared.intersection(second.forbidden)
    return bool(ours & theirs) or not (ours or theirs)


def says_all_of(whole: Wording, part: Wording) -> bool:
    """One missing word is forgiven in a long rule, unless it could be a different command or path."""
    missing = part.terms - whole.terms
    forgiven = len(part.terms) >= 7 and not any(missing & terms(span) for span in part.code)
    return bool(part.terms) and len(missing) <= forgiven


def _same_subject(first: Wording, second: Wording, share: float) -> bool:
    short, long = sorted((first, second), key=lambda each: len(each.terms))
    if len(short.terms) < 2:
        return bool(short.terms) and short.terms == long.terms
    return says_all_of(long, short) and len(short.terms) >= share * len(long.terms)


def same_rule(first: str, second: str) -> bool:
    ours, theirs = wording(first), wording(second)
    # Words added at the end qualify a prohibition; inside it they change it: "never [force] push to main".
    short, long = sorted((ours.forbidden, theirs.forbidden), key=len)
    same_ban = ours.terms == theirs.terms or set(short) == set(long[: len(short)])
    return same_ban and _same_subject(ours, theirs, 0.4) and agree(ours, theirs)


def opposite_rules(first: str, second: str) -> bool:
    """A narrower prohibition is an exception to a rule, not its opposite."""
    short, long = sorted((wording(first), wording(second)), key=lambda each: len(each.terms))
    # "Use ruff, not black" replaces "use black", although it says one thing more.
    replaces = bool(long.forbidden) and short.terms.issuperset(long.forbidden)
    return _same_subject(short, long, 0.65 if replaces else 0.8) and not agree(short, long)
