"""Calls to a model, and what they cost."""

from datetime import datetime
from typing import Self

from memorybot.records.record import Record


class Usage(Record):
    """`cost` is in US dollars, and None when a model's price is unknown.

    `assumed_cost` counts against the cap for calls whose cost is not known, and is no part of `cost`.
    """

    calls: int = 0
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    assumed_cost: float = 0.0


class StepUsage(Usage):
    step: str
    model: str


class ModelCall(Record):
    """`run` is the id of the run that made it. A cache hit has the `key` of the call that it repeats."""

    at: datetime
    step: str
    model: str
    key: str
    prompt: str
    reply: str = ""
    error: str = ""
    usage: Usage
    seconds: float = 0.0
    run: str = ""

    @property
    def is_answer(self) -> bool:
        """Whether it got a reply that can be cached."""
        return not (self.error or self.usage.cached)

    def wordless(self) -> Self:
        return self.but(prompt="", reply="", error=self.error and "failed")
