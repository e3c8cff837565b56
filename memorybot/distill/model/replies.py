"""The forms of a model's replies. It only ever points at numbered things; code looks them up and counts."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

Item = TypeVar("Item")


def numbered(items: Sequence[Item], number: int | None) -> Item | None:
    return items[number - 1] if number is not None and 1 <= number <= len(items) else None


def _without_defaults(schema: dict[str, Any]) -> None:
    for field in schema["properties"].values():
        field.pop("default", None)


class _Reply(BaseModel):
    # A default forgives a terse model, but Azure OpenAI refuses a schema that states one.
    model_config = ConfigDict(json_schema_extra=_without_defaults)


class Answer(_Reply):
    """About the numbered `item` of a request."""

    item: int


class Triage(_Reply):
    keep: list[int]


class Extracted(_Reply):
    item: int
    quote: str
    rule: str
    why: str
    explicit: bool
    personal: bool = False


class Extraction(_Reply):
    lessons: list[Extracted]


class Same(_Reply):
    new: list[int]
    known: int | None


class Conflict(_Reply):
    new: int
    other_new: int | None = None
    other_known: int | None = None


class Consolidation(_Reply):
    groups: list[Same]
    conflicts: list[Conflict] = []


class Judgement(Answer):
    relation: Literal["new", "covered", "contradicts"]
    passage: int | None = None
    file: str | None = None


class Judgements(_Reply):
    answers: list[Judgement]


class Edited(Answer):
    thought: str = ""
    action: Literal["add", "replace", "written", "skip"]
    file: str | None = None
    line: int | None = None
    heading: str | None = None
    old: str | None = None
    text: str | None = None
    worth: int = 0


class Edits(_Reply):
    answers: list[Edited]


class Pair(_Reply):
    first: int
    second: int


class Pairs(_Reply):
    pairs: list[Pair]


class PairVerdict(_Reply):
    relation: Literal["same", "conflict", "neither"]
    keep: int | None = None
    merged: str | None = None
    first_clash: str | None = None
    second_clash: str | None = None


class Dismissal(_Reply):
    item: int
    quote: str
    rule: str


class Dismissals(_Reply):
    dismissals: list[Dismissal]


class Retirement(_Reply):
    line: int | None
    sentences: str | None = None
    lasting: bool = False
    replaced: bool = False


class Upheld(_Reply):
    items: list[int]


class Chosen(_Reply):
    item: int
    quote: str
    title: str
    decision: str
    reason: str


class Decisions(_Reply):
    decisions: list[Chosen]


class Recorded(_Reply):
    passage: int | None
    reversed: bool = False
