"""Which part of a long list a request asks for, and the links to the other parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlencode

from flask import request

T = TypeVar("T")

_NEIGHBOURS = 2
# Each names something to highlight, and so chooses the page itself.
_TARGETS = ("at", "line", "commit")


@dataclass(frozen=True)
class Pagination:
    """`argument` names the page's number in the URL, as one page may hold two lists."""

    total: int
    size: int
    wanted: int
    argument: str = "page"

    @classmethod
    def asked(cls, total: int, size: int, argument: str = "page") -> "Pagination":
        return cls(total, size, request.args.get(argument, 1, type=int), argument)

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def number(self) -> int:
        return min(max(self.wanted, 1), self.last)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.offset + self.size, self.total)

    @property
    def nearby(self) -> list[int]:
        around = range(max(1, self.number - _NEIGHBOURS), min(self.last, self.number + _NEIGHBOURS) + 1)
        return sorted({1, *around, self.last})

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.offset : self.end]

    def url(self, number: int) -> str:
        return changed_url(**{self.argument: number if number > 1 else None})


def changed_url(*without: str, **changes: object) -> str:
    """This page's address with other arguments. An empty one is left out."""
    kept = {name: value for name, value in request.args.items() if name not in (*without, *_TARGETS)}
    return f"?{urlencode({name: value for name, value in (kept | changes).items() if value})}"
