"""One ranking from the keywords' scores and the embeddings'."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

from memorybot.store.search_index import Filters, SearchIndex

FUNCTION_WORDS = frozenset(
    """a about after again all also am an and any are aren as at be because been before being both but by can
    could couldn d did didn do does doesn doing don each for from had has have having he her here him his how i
    if in into is isn it its just let lets ll m me might more most my no nor not now of on once one only or other
    our ours out over own re s same shall she should shouldn so some such t than that the their them then there
    these they this those through to too until up us ve very was wasn we were weren what when where whether which
    while who whom why will with won would wouldn you your""".split()  # noqa: SIM905
)
# What people and agents say whatever the task is.
ROUTINE_WORDS = frozenset(
    """actually add added adding adds agree ahead already another anything approach back better call called calls
    case cases change changed changes check checking checks clean code complete completed continue cool correct
    correctly could create created current currently done either else even every everything exactly existing exists
    file files find fine first fix fixed fixes following found full function get gets go going good got great
    hmm however idea implement implementation implemented instead issue issues keep know last like line lines
    look looking looks made make makes many maybe much need needed needs new next nothing ok okay pass passed
    passes passing perfect please point problem properly rather read ready really right run running runs say
    second see seems set since something start still successfully summary sure take test tests thanks thing
    things think time try two understand update updated updates use used uses using verify via want way well
    without work working works yeah yep yes yet""".split()  # noqa: SIM905
)


# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul do not set each word apart, so each character is a term.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u3096\u30a1-\u30fa\u30fc\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
)
UNSPACED = re.compile(f"[{_UNSPACED}]")
_LETTERS = f"[^\\W_{_UNSPACED}]"
WORD = re.compile(f"[{_UNSPACED}]|{_LETTERS}+(?:[\u0300-\u036f]+{_LETTERS}*)*")
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word))).casefold()


def parts(word: str) -> list[str]:
    return [term for part in _HUMP.split(word) if (term := folded(part))]


@lru_cache(maxsize=100_000)
def _terms(word: str) -> str:
    """The whole follows its parts, so that both `click house` and `clickhouse` find ClickHouse."""
    found = parts(word)
    return " ".join([*found, "".join(found)] if len(found) > 1 else found)


def terms(text: str) -> str:
    words = (_ASCII_WORD if text.isascii() else WORD).findall(text)
    return " ".join(filter(None, map(_terms, words)))


def spans(text: str) -> Iterator[tuple[int, int]]:
    """For each of the `terms`, where its word is."""
    for word in WORD.finditer(text):
        for _ in _terms(word[0]).split():
            yield word.span()


_MAX_CHARACTERS = 2_000
_MAX_WORDS = 64
_SHORTEST_PREFIX = 3
_QUOTED = re.compile('["\u201c]([^"\u201c\u201d]*)["\u201d]')
# A word, a path or an identifier. Accents and Indic vowel signs are not `\w`.
_NAME = re.compile(r"[\w./\\:\u0300-\u036f\u0900-\u0dff-]+")
_SCRIPT_RUNS = re.compile(f"({UNSPACED.pattern}+)")


@dataclass(frozen=True)
class Query:
    """Each is an FTS5 expression. A hit must match all that is `quoted`, and `pieces` only add to its score."""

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
    quoted = tuple(_expression(each, is_prefix=False) for each in _QUOTED.findall(text) if terms(each))
    names = [word for name in _NAME.findall(_QUOTED.sub(" ", text)) for word in _words(name) if terms(word)]
    telling = list(filter(_is_telling, names))
    pieces = (piece for name in telling if "-" in name.strip("-") for piece in name.split("-"))
    return Query(
        quoted, expressions(telling if telling or quoted else names), expressions(filter(_is_telling, pieces))
    )


def _is_telling(name: str) -> bool:
    return bool(found := terms(name)) and found not in FUNCTION_WORDS


def _words(name: str) -> list[str]:
    """Where a script has no spaces, any two neighbouring characters may be a word."""
    words: list[str] = []
    for number, run in enumerate(_SCRIPT_RUNS.split(name)):
        words += map("".join, pairwise(run)) if number % 2 and len(run) > 1 else [run]
    return words


def _expression(text: str, is_prefix: bool) -> str:
    """`loadUser` finds `load_user` and `loaduser` too. Terms are letters and digits, so need no escaping."""
    words = WORD.findall(text)
    split = " ".join(part for word in words for part in parts(word))
    whole = " ".join(filter(None, map(folded, words)))
    star = "*" if is_prefix and len(whole) >= _SHORTEST_PREFIX else ""
    return "(" + " OR ".join(f'"{each}"{star}' for each in dict.fromkeys((terms(text), split, whole))) + ")"


NOTHING_STORED = "No session is stored. Run `memorybot collect`."


def advice(index: SearchIndex, query: Query, filters: Filters, is_found: bool, by_meaning: bool) -> str:
    """`is_found` is whether the query has hits without the filters."""
    if not (agents := index.agents()):
        return NOTHING_STORED
    if filters.agent and filters.agent not in agents:
        return f"No stored session is from that agent. Try {' or '.join(agents)}."
    if not index.passing(replace(filters, file="", agent="")):
        return "The stored exchanges run from {} to {}. Try other dates.".format(*index.days())
    if not index.passing(Filters(file=filters.file)):
        return "No stored exchange changed that file. Try its name alone, or put it among the words."
    if is_found:
        return "Try it with fewer filters."
    if not query.any_word:
        return "Only letters and digits are searched. Try a word, a name or a path."
    if query.required:
        return "Words in quotes must occur together, in that order. Try it without the quotes."
    return "Try other words, a file's name, or part of an error." + (
        "" if by_meaning else " With the `semantic` extra and its model, a search also goes by meaning."
    )


# The best keyword score counts as much as 0.25 of cosine.
_MEANING_WEIGHT = 4
# With no word in common, an exchange that is further from the query than this is noise.
_LEAST_COSINE = 0.3


@dataclass(frozen=True)
class Keywords:
    """`scores` are of the exchanges that match `expression`. Those that are `complete` have every word."""

    expression: str = ""
    scores: Mapping[int, float] = field(default_factory=dict)
    complete: frozenset[int] = frozenset()


def match_keywords(index: SearchIndex, text: str) -> Keywords:
    """If no word is found whole, each may be the start of one, as a short commit id is."""
    for as_prefixes in (False, True):
        query = parse_query(text, as_prefixes)
        if query.any_word and (scores := index.scores(query.any_word)):
            return Keywords(query.any_word, scores, index.matching(query.every_word))
    return Keywords()


def fuse(keywords: Keywords, cosines: Mapping[int, float]) -> list[int]:
    """Best first. A name that is typed exactly must not lose to a record that only sounds like it."""
    best = max(keywords.scores.values(), default=1)

    def worth(number: int) -> tuple[bool, float, int]:
        score = keywords.scores.get(number, 0) / best + _MEANING_WEIGHT * cosines.get(number, 0)
        return number in keywords.complete, score, number

    close = {number for number, cosine in cosines.items() if cosine >= _LEAST_COSINE}
    return sorted(close.union(keywords.scores), key=worth, reverse=True)
