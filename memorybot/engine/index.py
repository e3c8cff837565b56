"""Finds what is written about a rule's subject, by words and by meaning.

It only ranks: a rule and its opposite look the same here.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing

from memorybot.instructions.markdown import last_title
from memorybot.instructions.paths import file_kind
from memorybot.llm.embeddings import Embedder
from memorybot.records import Passage
from memorybot.wording import terms

_SHORTLIST = 30
SHOWN = 12  # A model reads no more than these.
_INSTRUCTIONS, _SKILLS, _GUIDES, _DOCS = range(4)
_RESERVED = {_INSTRUCTIONS: 4, _SKILLS: 2}
# Fixed, whatever is cached: a shortlist that changed between runs would repeat a model's calls.
_ALWAYS_EMBEDDED = 2000
_MIN_COSINE = 0.25
_FUSION_OFFSET = 10
# Any other file is here because an instruction file imports it.
_KINDS = {"skill": _SKILLS, "skill_part": _SKILLS, "guide": _GUIDES, "doc": _DOCS}


def shortlist(
    passages: Iterable[Passage], rules: Iterable[str], embedder: Embedder | None = None
) -> list[list[Passage]]:
    """For each rule, the passages about its subject, best first. Other files' copies of them come last."""
    copies: dict[str, dict[str, Passage]] = defaultdict(dict)
    # Of two copies, the one nearer the root speaks for more of the repository.
    for each in sorted(passages, key=lambda each: (_kind(each.file), each.file.count("/"))):
        copies[re.sub(r"[\s`*_]+", " ", each.text.casefold()).strip(" .")].setdefault(each.file, each)
    groups = [list(group.values()) for group in copies.values()]
    known = [group[0] for group in groups]
    kinds = [_kind(each.file) for each in known]

    rules = list(rules)
    by_words = _by_words(rules, [(each.text, each.heading) for each in known])
    first = range(min(len(known), _ALWAYS_EMBEDDED))
    pools = [sorted({*first, *found[:_SHORTLIST]}) for found in by_words]
    texts = [f"{last_title(each.heading)}: {each.text}" for each in known]
    by_meaning = _by_meaning(rules, texts, pools, embedder, keep=True)

    shortlists = []
    for worded, meant in zip(by_words, by_meaning, strict=True):
        fused = _fused(worded, meant)
        # The builtin engine judges by words, so meaning must take none of those from it.
        chosen = dict.fromkeys([*_shown(fused, kinds), *fused[:_SHORTLIST], *worded[:_SHORTLIST]])
        shortlists.append([*(known[n] for n in chosen), *(copy for n in chosen for copy in groups[n][1:])])
    return shortlists


def nearest(
    texts: Sequence[str], candidates: Sequence[str], embedder: Embedder | None = None
) -> list[list[int]]:
    """For each text, the indexes of the candidates that share words or meaning with it, best first."""
    by_words = _by_words(texts, [(each, "") for each in candidates])
    by_meaning = _by_meaning(texts, candidates, [range(len(candidates))] * len(texts), embedder, keep=False)
    return [_fused(worded, meant) for worded, meant in zip(by_words, by_meaning, strict=True)]


def _kind(file: str) -> int:
    return _KINDS.get(file_kind(file), _INSTRUCTIONS)


def _by_words(rules: Sequence[str], rows: Sequence[tuple[str, str]]) -> list[list[int]]:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passages USING fts5(text, heading)")
        index.executemany(
            "INSERT INTO passages (rowid, text, heading) VALUES (?, ?, ?)",
            ((n, " ".join(terms(text)), " ".join(terms(heading))) for n, (text, heading) in enumerate(rows)),
        )
        search = "SELECT rowid FROM passages(?) ORDER BY bm25(passages, 1, 0.5), rowid"
        queries = (" OR ".join(f'"{term}"' for term in sorted(terms(rule))) or '""' for rule in rules)
        return [[row[0] for row in index.execute(search, (query,))] for query in queries]


def _by_meaning(
    rules: Sequence[str],
    texts: Sequence[str],
    pools: Sequence[Sequence[int]],
    embedder: Embedder | None,
    keep: bool,
) -> list[list[int]]:
    """Each rule is compared with the texts that its pool numbers."""
    questions = [(rule, [texts[n] for n in pool]) for rule, pool in zip(rules, pools, strict=True)]
    cosines = embedder.similarities(questions, keep) if embedder else None
    if cosines is None:
        return [[] for _ in rules]
    scored = (zip(pool, row, strict=True) for pool, row in zip(pools, cosines, strict=True))
    return [
        [n for n, cosine in sorted(pairs, key=lambda pair: -pair[1]) if cosine >= _MIN_COSINE]
        for pairs in scored
    ]


def _fused(*rankings: Sequence[int]) -> list[int]:
    """Reciprocal rank fusion, since BM25 scores and cosines have no common scale."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, number in enumerate(ranking):
            scores[number] += 1 / (_FUSION_OFFSET + rank)
    return sorted(scores, key=lambda number: -scores[number])


def _shown(ranking: Sequence[int], kinds: Sequence[int]) -> list[int]:
    """The best, with places kept for what agents load: docs can outnumber it a hundred to one."""
    reserved = [
        n for kind, places in _RESERVED.items() for n in [n for n in ranking if kinds[n] == kind][:places]
    ]
    chosen = set(list(dict.fromkeys([*reserved, *ranking[:SHOWN]]))[:SHOWN])
    return [n for n in ranking if n in chosen]
