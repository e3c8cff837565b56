"""The forms of a model's replies. It only ever points at numbered things; code looks them up and counts.

The names, fields and docstrings of these classes are sent to the model, and are part of its cache key.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

Item = TypeVar("Item")


def numbered(items: Sequence[Item], number: int | None) -> Item | None:
    """Return the item that a model means by this number, counted from 1, if there is one."""
    return items[number - 1] if number is not None and 1 <= number <= len(items) else None


def _without_defaults(schema: dict[str, Any]) -> None:
    for field in schema["properties"].values():
        field.pop("default", None)


class Reply(BaseModel):
    # A default forgives a terse model, but Azure OpenAI refuses a schema that states one.
    model_config = ConfigDict(json_schema_extra=_without_defaults)


class Answer(Reply):
    """About the numbered `item` of a request."""

    item: int


class Triage(Reply):
    keep: list[int]


class Extracted(Reply):
    item: int
    quote: str
    rule: str
    why: str
    explicit: bool
    personal: bool = False


class Extraction(Reply):
    lessons: list[Extracted]


class Same(Reply):
    new: list[int]
    known: int | None


class Conflict(Reply):
    new: int
    other_new: int | None = None
    other_known: int | None = None


class Consolidation(Reply):
    groups: list[Same]
    conflicts: list[Conflict] = []


class Judgement(Answer):
    relation: Literal["new", "covered", "contradicts"]
    passage: int | None = None
    file: str | None = None


class Judgements(Reply):
    answers: list[Judgement]


class Edited(Answer):
    thought: str = ""
    action: Literal["add", "replace", "written", "skip"]
    file: str | None = None
    line: int | None = None
    heading: str | None = None
    old: str | None = None
    text: str | None = None
    worth: int


class Edits(Reply):
    answers: list[Edited]
