"""Checks that removing one of two lines loses nothing that can be counted."""

import re

from memorybot.text import CODE_SPAN
from memorybot.wording import agree, terms, wording

# Code, and bare numbers, flags, paths and addresses.
_PARTICULAR = re.compile(rf"{CODE_SPAN.pattern}|[^\s`*()\[\],;\"]+")
_IS_EXACT = re.compile(r"^`|\d|^--\w|\w[/_]\w|\w\w\.\w\w")
# Two wordings of one rule differ in a few words. More than these, or than a third, are a detail.
_MOST_OTHER_TERMS = 3


def particulars(text: str) -> frozenset[str]:
    """What no other word can stand for."""
    words = (each.rstrip(".:!?") for each in _PARTICULAR.findall(text))
    exact = {each.strip("`") for each in words if _IS_EXACT.search(each)}
    return frozenset(exact | ({"a ban"} if wording(text).forbidden else set()))


def says_it_all(kept: str, removed: str) -> bool:
    """Whether the one line can stand for both as it is."""
    words = {each.strip("`").rstrip(".:!?") for each in _PARTICULAR.findall(kept)}
    lost = terms(removed) - wording(kept).words
    return (
        agree(wording(kept), wording(removed))
        and not _differ_in_one_word(kept, removed)
        and particulars(removed) <= particulars(kept) | words
        and len(lost) <= min(_MOST_OTHER_TERMS, len(terms(removed)) // 3)
    )


def _differ_in_one_word(first: str, second: str) -> bool:
    """Such lines are as likely to clash as to agree, as with "tabs" and "spaces"."""
    ours, theirs = (re.findall(r"\w+", line.casefold()) for line in (first, second))
    return len(ours) == len(theirs) and sum(map(str.__ne__, ours, theirs)) == 1
