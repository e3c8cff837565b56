"""Parses a query into FTS5 expressions, and ranks its hits by keywords and by meaning."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from memorybot.report.search.terms import FUNCTION_WORDS, UNSPACED, WORD, folded, parts, terms
from memorybot.store.search_index import SearchIndex

_MAX_CHARACTERS = 2_000
_MAX_WORDS = 64
_SHORTEST_PREFIX = 3
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*)["\u201d]')
# A word, a path or an identifier. Accents and Indic vowel signs are not `\w`.
_NAME = re.compile(r"[\w./\\:\u0300-\u036f\u0900-\u0dff-]+")
_SCRIPT_RUNS = re.compile(f"({UNSPACED.pattern}+)")
# The best keyword score counts as much as 0.25 of cosine.
_MEANING_WEIGHT = 4
# With no word in common, an exchange that is further from the query than this is noise.
_LEAST_COSINE = 0.3


@dataclass(frozen=True)
class Query:
    """A query's FTS5 expressions. A hit must match all that is `quoted`, and `pieces` only add to its score."""

    quoted: tuple[str, ...]
    words: tuple[str, ...]
    pieces: tuple[str, ...]

    @property
    def any_word(self) -> str:
        return " OR ".join((*self.quoted, *self.words, *self.pieces))

    @property
    def every_word(self) -> str:
        return " AND ".join((*self.quoted, *self.words))

    @property
    def required(self) -> str:
        return " AND ".join(self.quoted)


def parse_query(text: str, as_prefixes: bool = False) -> Query:
    def expressions(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_expression(name, as_prefixes) for name in names))[:_MAX_WORDS]

    text = text[:_MAX_CHARACTERS]
    quoted = tuple(_expression(words, is_prefix=False) for words in _QUOTED.findall(text) if terms(words))
    names = [word for name in _NAME.findall(_QUOTED.sub(" ", text)) for word in _words(name) if terms(word)]
    content = list(filter(_is_content_word, names))
    pieces = (piece for name in content if "-" in name.strip("-") for piece in name.split("-"))
    words = content if content or quoted else names
    return Query(quoted, expressions(words), expressions(filter(_is_content_word, pieces)))


def _is_content_word(name: str) -> bool:
    return bool(term := terms(name)) and term not in FUNCTION_WORDS


def _words(name: str) -> list[str]:
    """Split a name by script. In one without spaces, any two neighbouring characters may be a word."""
    words: list[str] = []
    for number, run in enumerate(_SCRIPT_RUNS.split(name)):
        words += map("".join, pairwise(run)) if number % 2 and len(run) > 1 else [run]
    return words


def _expression(text: str, is_prefix: bool) -> str:
    """Return an expression by which `loadUser` finds `load_user` and `loaduser` too. Terms need no escaping."""
    words = WORD.findall(text)
    split = " ".join(part for word in words for part in parts(word))
    whole = " ".join(filter(None, map(folded, words)))
    star = "*" if is_prefix and len(whole) >= _SHORTEST_PREFIX else ""
    return "(" + " OR ".join(f'"{form}"{star}' for form in dict.fromkeys((terms(text), split, whole))) + ")"


@dataclass(frozen=True)
class Keywords:
    """The `scores` of the exchanges that match `expression`. Those that are `complete` have every word."""

    expression: str = ""
    scores: Mapping[int, float] = field(default_factory=dict)
    complete: frozenset[int] = frozenset()


def match_keywords(index: SearchIndex, text: str) -> Keywords:
    """Score the exchanges by keywords. If no word is found whole, each is tried as a prefix, like a commit id."""
    for as_prefixes in (False, True):
        query = parse_query(text, as_prefixes)
        if query.any_word and (scores := index.scores(query.any_word)):
            return Keywords(query.any_word, scores, index.matching(query.every_word))
    return Keywords()


def fuse(keywords: Keywords, cosines: Mapping[int, float]) -> list[int]:
    """Return the hits, best first. Those with every word lead, so an exact name beats what only sounds like it."""
    best = max(keywords.scores.values(), default=1)

    def worth(number: int) -> tuple[bool, float, int]:
        score = keywords.scores.get(number, 0) / best + _MEANING_WEIGHT * cosines.get(number, 0)
        return number in keywords.complete, score, number

    close = {number for number, cosine in cosines.items() if cosine >= _LEAST_COSINE}
    return sorted(close.union(keywords.scores), key=worth, reverse=True)
