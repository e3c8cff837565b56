"""Narrows many texts to those that one could restate or oppose, so that not every pair is compared."""

from collections import defaultdict
from collections.abc import Iterable

from memorybot.wording.words import without_reason, wording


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
