"""Compares rules word for word, for the decisions that must not rest on a guess."""

import re
import unicodedata
from functools import lru_cache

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
