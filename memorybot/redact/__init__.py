"""Removes secrets, personal numbers, home folders and e-mail addresses from text."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module

from memorybot.redact import personal
from memorybot.redact.marks import EMAIL, NUMBER, SECRET
from memorybot.redact.marks import PLACEHOLDERS as PLACEHOLDERS
from memorybot.text import cut_counted, printable

# Raise it when `redact_again` learns to remove more: each store's text then goes through that once.
REVISION = 1

# Scanned on each side of a cut and then dropped, because a secret is often known by its neighbours.
_MARGIN = 400
_LONGEST_REMEMBERED = 500
# A removal can bring a label and a value together. More than one such round takes text that is made for it.
_MOST_ROUNDS = 4


def redact(text: str, cwd: str = "") -> str:
    """`cwd` is the folder of the session that the text is from, which tells whose home it names."""
    if not text:
        return text
    scan = _without_secrets_again if len(text) <= _LONGEST_REMEMBERED else _without_secrets
    return scan(personal.without_homes(printable(text), cwd))


def redact_again(text: str) -> str:
    """For text that was redacted before, perhaps by another version. It needs no scanner, which is slow to load."""
    return _without_known(personal.without_homes(printable(text), ""), [])


@cache
def _finder(module: str) -> Callable[[str], Iterator[tuple[int, int]]]:
    """Their patterns are slow to compile, and a sweep that finds nothing new has no use for them."""
    find: Callable[[str], Iterator[tuple[int, int]]] = import_module(f"{__name__}.{module}").find
    return find


def _without_secrets(text: str) -> str:
    return _without_known(text, list(_finder("scanner")(text)))


# A third of what agents do repeats something short, such as a path or a command.
_without_secrets_again = lru_cache(maxsize=4_096)(_without_secrets)


def _without_known(text: str, scanned: list[tuple[int, int]]) -> str:
    for _ in range(_MOST_ROUNDS):
        before = text
        text = _marked(text, [*scanned, *_finder("credentials")(text)], SECRET)
        text = _marked(text, list(_finder("numbers")(text)), NUMBER)
        text = _marked(text, personal.addresses(text), EMAIL)
        if text == before:
            break
        scanned = []
    return text


def excerpt(text: str, limit: int, cwd: str = "") -> str:
    """The redacted start and end of a text, without the cost of scanning all of it."""
    return counted_excerpt(text, limit, cwd=cwd)[0]


def counted_excerpt(text: str, limit: int, earlier: int = 0, cwd: str = "") -> tuple[str, int]:
    """With the number of characters that were cut, as in `cut_counted`."""
    text, cut = cut_counted(text, limit + 2 * _MARGIN, earlier)
    return cut_counted(redact(text, cwd), limit, cut)


def _marked(text: str, spans: list[tuple[int, int]], mark: str) -> str:
    return "".join(_pieces(text, spans, mark)) if spans else text


def _pieces(text: str, spans: Iterable[tuple[int, int]], mark: str) -> Iterator[str]:
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            yield text[position:start]
            yield mark
        position = max(position, end)
    yield text[position:]


def is_marked(text: str) -> bool:
    return any(each in text for each in PLACEHOLDERS)


def needs_redaction(text: str) -> bool:
    """Whether it holds something to redact, or the mark of something that was."""
    return redact(text) != text or is_marked(text)
