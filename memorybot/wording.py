"""Compares short rules by their words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import snowballstemmer

from memorybot.text import CODE_SPAN

# Besides function words: verbs and emphasis that people swap freely when they restate a rule.
_FILLER = frozenset(
    """a about after again all also always an and any anymore are as at be because been before being by can
    could did do does doing each ever every for from had has have here i if in instead into is it its just
    let me must my need needs now of on or our please rather really shall should so sure than that the their them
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
    "db": "database",
    "configuration": "config",
    "directory": "folder",
    "dir": "folder",
    "vars": "variable",
    "indentation": "indent",
    "formatter": "format",
    "linter": "lint",
}
_LITERAL = re.compile(rf"({CODE_SPAN.pattern}|(?<!\S)--\w[\w-]*)")
_REASON = re.compile(r"(?<=\S)(?:,? because|, since|[,;] otherwise) .*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|\s(?:but|because|since|[-\u2013\u2014]+)\s|[()]")
# Scripts without spaces are compared a character at a time.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)(?<!vs\.)\s+")


@dataclass(frozen=True)
class Wording:
    """`words` are the `terms` and the filler too, which may be part of a command that lacks its backticks."""

    terms: frozenset[str]
    words: frozenset[str]
    forbidden: tuple[str, ...]
    order: frozenset[str]
    code: frozenset[str]


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    if word.isdigit():
        return word
    # A stemmer holds state, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(_ALIASES.get(word, word)))


@lru_cache(maxsize=20_000)
def wording(text: str) -> Wording:
    plain = re.sub(r"['\u2019]s\b|['\u2019]", "", unicodedata.normalize("NFC", text.casefold()))
    plain = re.sub(r"\b(prs?|requests?) (?:go |goes )?against\b", r"\1 target", plain)
    plain = re.sub(r"\b(camel|pascal|snake|kebab)[ _-]case\b", r"\1case", plain)
    terms: set[str] = set()
    forbidden: dict[str, None] = {}
    for clause in _clauses(plain):
        # "Never commit without tests" asks for tests; it does not forbid commits.
        can_negate = ("without", False) not in clause
        negated = False
        for word, is_literal in clause:
            if word in _NEGATIONS and not is_literal:
                negated = can_negate
            elif word not in _FILLER or is_literal:
                terms.add(_stem(word))
                if negated:
                    forbidden[_stem(word)] = None
    words = frozenset(terms.union(map(_stem, _WORD.findall(plain))))
    order = frozenset(re.findall(r"\b(?:before|after)\b", plain))
    return Wording(frozenset(terms), words, tuple(forbidden), order, frozenset(CODE_SPAN.findall(plain)))


def _clauses(plain: str) -> list[list[tuple[str, bool]]]:
    """Each word, and whether it is literal: `any` is no filler, and --no-verify forbids nothing."""
    clauses: list[list[tuple[str, bool]]] = [[]]
    prefers = "prefer" in plain
    for index, part in enumerate(_LITERAL.split(plain)):
        if index % 2:
            clauses[-1] += [(word, True) for word in _WORD.findall(part)]
            continue
        prose = re.sub(r"\bpull[ -]requests?\b", "pr", part)
        prose = re.sub(r"\b(?:instead of|rather than|renamed from|formerly)\b", "not", prose)
        if prefers:
            prose = re.sub(r"\bover\b", "not", prose)
        first, *rest = ([(word, False) for word in _WORD.findall(each)] for each in _CLAUSE_END.split(prose))
        clauses[-1] += first
        clauses += rest
    return clauses


@lru_cache(maxsize=20_000)
def without_reason(rule: str) -> str:
    return _REASON.sub("", rule)


def terms(text: str) -> frozenset[str]:
    return wording(text).terms


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if sentence]


def added_sentences(old: str, new: str) -> str:
    """What a revised passage says that it did not."""
    said = set(sentences(old))
    return " ".join(each for each in sentences(new) if each not in said) or new


Words = tuple[str, ...]

_NEVER = "never"
_PROHIBITION = re.compile(r"\b(?:don'?t|do not)\b")
_MARKUP = re.compile(r"`|\*\*|(?<=[^\s.!\u3002])[.!\u3002]+$| [-\u2013\u2014](?= )")
_JOINING_HYPHEN = re.compile(r"(?<=\w)-(?=\w)")


@lru_cache(maxsize=20_000)
def rule_words(rule: str) -> Words:
    """Return the words in order, less case, punctuation and a leading "always". "Don't" becomes "never".

    Symbols that may be code stay, so `--force` is not `force`, nor `==` `===`.
    """
    plain = unicodedata.normalize("NFC", rule.casefold()).replace("\u2019", "'").strip()
    plain = _PROHIBITION.sub(_NEVER, _JOINING_HYPHEN.sub(" ", _MARKUP.sub("", plain)))
    words = tuple(word.lstrip("\"'(\u201c").rstrip("\"'()\u201d,;:./!") or word for word in plain.split())
    return words[1:] if words[:1] == ("always",) else words


def same_words(first: str, second: str) -> bool:
    """Return whether two rules have the same words, in the same order and with the same sign."""
    return rule_words(first) == rule_words(second)


def opposite_rules(first: str, second: str) -> bool:
    """Return whether one rule forbids what the other asks for, in the same words."""
    ours, theirs = _orders(first), _orders(second)
    return any((_NEVER, *order) in theirs for order in ours) or any(
        (_NEVER, *order) in ours for order in theirs
    )


def topics(rule: str) -> set[Words]:
    """Return what the rule asks for or forbids, without the sign. Opposite rules share one."""
    return {tuple(word for word in order if word != _NEVER) for order in _orders(rule)}


def _orders(rule: str) -> tuple[Words, ...]:
    """Return the rule's words, or those of both halves of one such as "use pnpm, never npm"."""
    words = rule_words(rule)
    if len(words) == 4 and words[0] != _NEVER and words[2] in (_NEVER, "not"):
        verb, wanted, _, unwanted = words
        return (verb, wanted), (_NEVER, verb, unwanted)
    return (words,)


def agree(first: Wording, second: Wording) -> bool:
    """Whether the two point the same way on the terms that they share."""
    if first.order and second.order and not first.order & second.order:
        return False
    shared = first.terms & second.terms
    ours, theirs = shared.intersection(first.forbidden), shared.intersection(second.forbidden)
    return bool(ours & theirs) or not (ours or theirs)


def _says_all_of(whole: Wording, part: Wording) -> bool:
    """One missing word is forgiven in a long rule, unless it could be a different command, path or number."""
    missing = part.terms - whole.words
    is_exact = any(missing & terms(span) for span in part.code) or any(map(str.isdecimal, missing))
    return len(missing) <= (len(part.terms) >= 7 and not is_exact)


def _same_subject(first: Wording, second: Wording) -> bool:
    short, long = sorted((first, second), key=lambda each: len(each.terms))
    if len(short.terms) < 2:
        return bool(short.terms) and short.terms == long.terms
    return _says_all_of(long, short) and len(short.terms) >= 0.4 * len(long.terms)


def _name_other_code(first: Wording, second: Wording) -> bool:
    """`make test` is not `make test-e2e`, but `pnpm lint` is `pnpm run lint`."""
    ours, theirs = ({terms(span) - {"run"} for span in each.code} for each in (first, second))
    return bool(ours and theirs) and not (ours <= theirs or theirs <= ours)


def same_rule(first: str, second: str) -> bool:
    """Return whether one rule may restate the other. Two different rules can pass; `same_words` is exact."""
    ours, theirs = wording(without_reason(first)), wording(without_reason(second))
    if not _same_subject(ours, theirs) or _name_other_code(ours, theirs):
        return False
    # Words added at the end qualify a prohibition; inside it they change it: "never [force] push to main".
    short, long = sorted((ours.forbidden, theirs.forbidden), key=len)
    same_ban = ours.terms == theirs.terms or set(short) == set(long[: len(short)])
    return same_ban and agree(ours, theirs)


class Neighbours:
    """Texts go by the order in which they were added."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._by_term: dict[str, list[int]] = defaultdict(list)
        # A term of one text may be filler in the other.
        self._by_filler: dict[str, list[int]] = defaultdict(list)
        self._size = 0
        for text in texts:
            self.add(text)

    def add(self, text: str) -> None:
        own, filler = _words(text)
        for words, index in ((own, self._by_term), (filler, self._by_filler)):
            for word in words:
                index[word].append(self._size)
        self._size += 1

    def of(self, text: str) -> list[int]:
        """Return the numbers of the texts that share a term with this one."""
        own, filler = _words(text)
        found = (
            *(self._by_term.get(word, ()) for word in own | filler),
            *(self._by_filler.get(word, ()) for word in own),
        )
        return sorted(set().union(*found))


def _words(text: str) -> tuple[frozenset[str], frozenset[str]]:
    whole, bare = wording(text), wording(without_reason(text))
    own = whole.terms | bare.terms
    return own, (whole.words | bare.words) - own


__all__ = [
    "Neighbours",
    "Wording",
    "added_sentences",
    "agree",
    "opposite_rules",
    "rule_words",
    "same_rule",
    "same_words",
    "sentences",
    "terms",
    "topics",
    "without_reason",
    "wording",
]
