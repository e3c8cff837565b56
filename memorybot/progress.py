"""The callback through which slow work reports its progress."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

# The step's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


def silently(_step: str, _done: int, _total: int) -> None:
    """Report nothing, for work that nobody watches."""


def tracked(items: Sequence[Item], step: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(step, done, len(items))
        yield item
    progress(step, len(items), len(items))
