"""The forms of a model's replies about cleanups. Each lists answers about a request's numbered items.

The names, fields and docstrings of these classes are sent to the model, and are part of its cache key.
"""

from typing import Literal

from memorybot.engine.replies import Answer, Reply


class SuspectPair(Answer):
    first: int
    second: int


class SuspectPairs(Reply):
    answers: list[SuspectPair]


class PairVerdict(Answer):
    relation: Literal["same", "conflict", "neither"]
    keep: int | None = None
    first_clash: str | None = None
    second_clash: str | None = None


class PairVerdicts(Reply):
    answers: list[PairVerdict]


class Dismissal(Answer):
    quote: str
    rule: str


class DismissedRules(Reply):
    answers: list[Dismissal]


class Retirement(Answer):
    line: int | None
    sentences: str | None = None
    lasting: bool = False
    replaced: bool = False


class Retirements(Reply):
    answers: list[Retirement]


class UpheldCheck(Answer):
    upheld: bool


class UpheldChecks(Reply):
    answers: list[UpheldCheck]


class Move(Answer):
    # No default: to leave it out is not to say that other work needs nothing.
    needed_elsewhere: str | None
    to: Literal["skill", "folder", "doc"]
    name: str
    description: str | None = None
    pointer: str


class Moves(Reply):
    answers: list[Move]


class Correction(Answer):
    action: Literal["replace", "remove", "keep", "leave"]
    text: str | None = None


class Corrections(Reply):
    answers: list[Correction]


class DesignDecision(Answer):
    quote: str
    title: str
    decision: str
    reason: str


class DesignDecisions(Reply):
    answers: list[DesignDecision]


class RecordedCheck(Answer):
    passage: int | None
    reversed: bool = False


class RecordedChecks(Reply):
    answers: list[RecordedCheck]
