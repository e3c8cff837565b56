"""The forms of a model's replies. It only ever points at numbered things; code looks them up and counts."""

from collections.abc import Sequence
from typing import Literal, TypeVar

from pydantic import BaseModel

Item = TypeVar("Item")


class Triage(BaseModel):
    keep: list[int]


class Extracted(BaseModel):
    item: int
    quote: str
    rule: str
    why: str
    explicit: bool
    personal: bool = False
    applies: str = ""


class Extraction(BaseModel):
    lessons: list[Extracted]


class Same(BaseModel):
    new: list[int]
    known: int | None


class Conflict(BaseModel):
    new: int
    other_new: int | None = None
    other_known: int | None = None


class Consolidation(BaseModel):
    groups: list[Same]
    conflicts: list[Conflict] = []


class Judgement(BaseModel):
    relation: Literal["new", "covered", "contradicts"]
    passage: int | None
    line: str | None = None
    heading: int | None


def numbered(items: Sequence[Item], number: int | None) -> Item | None:
    return items[number - 1] if number is not None and 1 <= number <= len(items) else None
