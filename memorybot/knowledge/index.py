"""Shortlists the passages that might already say what a lesson says."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from memorybot.records import Passage
from memorybot.wording import terms

_SHORTLIST = 30


def shortlist(passages: Iterable[Passage], rules: Iterable[str]) -> list[list[Passage]]:
    """For each rule, the passages that share its words, best first."""
    known = list({(passage.file, passage.text): passage for passage in reversed(list(passages))}.values())[
        ::-1
    ]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passages USING fts5(text, heading)")
        index.executemany(
            "INSERT INTO passages (rowid, text, heading) VALUES (?, ?, ?)",
            ((n, " ".join(terms(each.text)), " ".join(terms(each.heading))) for n, each in enumerate(known)),
        )
        search = "SELECT rowid FROM passages(?) ORDER BY bm25(passages, 1, 0.5), rowid LIMIT ?"
        queries = (" OR ".join(f'"{term}"' for term in sorted(terms(rule))) or '""' for rule in rules)
        return [[known[row[0]] for row in index.execute(search, (query, _SHORTLIST))] for query in queries]
