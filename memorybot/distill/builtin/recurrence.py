"""Finds the messages that share most of a rule's words. It needs no model, so it reads every session alike."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import chain, pairwise

from memorybot.distill.builtin.pasted import own_sentences
from memorybot.wording import agree, terms, without_reason, wording

# A remark must hold this much of the rule, and must not be much else.
_MIN_TERMS = 3
_SHARE_OF_RULE = 0.6
_SHARE_OF_REMARK = 0.25

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_]+")


class Listener:
    def __init__(self, messages: Iterable[str]) -> None:
        self._messages = set(messages)
        self._remarks = cache(_remarks)

    def saying(self, rule: str) -> set[str]:
        rule = without_reason(rule)
        wanted = terms(rule)
        enough = max(min(_MIN_TERMS, len(wanted)), _SHARE_OF_RULE * len(wanted))
        shared = Counter(chain.from_iterable(self._holding.get(term, ()) for term in wanted))
        near = (message for message, number in shared.items() if number >= enough)
        return {
            message
            for message in near
            if any(_repeats(remark, rule, enough) for remark in self._remarks(message))
        }

    @cached_property
    def _holding(self) -> dict[str, set[str]]:
        by_word: dict[str, list[str]] = {}
        for message in self._messages:
            for word in set(_WORD.findall(message.casefold())):
                by_word.setdefault(word, []).append(message)
        by_term: dict[str, set[str]] = {}
        for word, messages in by_word.items():
            for term in wording(word).words:
                by_term.setdefault(term, set()).update(messages)
        return by_term


def _remarks(message: str) -> list[str]:
    """Return each of the person's own sentences, and each two in a row."""
    own = own_sentences(message)
    return [*own, *map(" ".join, pairwise(own))]


def _repeats(remark: str, rule: str, enough: float) -> bool:
    ours, theirs = wording(rule), wording(remark)
    # The few words of a short rule turn up in any task, so a remark may add none to them.
    share = _SHARE_OF_REMARK if len(ours.terms) >= _MIN_TERMS else 1
    overlaps = len(ours.terms & theirs.terms) >= max(enough, share * len(theirs.terms))
    return overlaps and agree(ours, theirs)
