"""Counts tokens, and what each step has used of its model."""

import json
import threading
from dataclasses import dataclass

from pydantic import BaseModel

from memorybot.records import StepUsage, Usage


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage
    reached_limit: bool = False


def most_read(prompt: str, schema: type[BaseModel]) -> int:
    """Tokenizers for some models are downloads. Two bytes a token is well above ordinary text."""
    return (len(prompt.encode()) + len(json.dumps(schema.model_json_schema()))) // 2


def reported(tokens: int | None, text: str) -> int:
    """A provider that reports no usage must not slip past the cap."""
    return tokens or len(text) // 4


def total(first: Usage, second: Usage) -> Usage:
    return Usage(
        calls=first.calls + second.calls,
        cached=first.cached + second.cached,
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
        cost=None if first.cost is None or second.cost is None else first.cost + second.cost,
        assumed_cost=first.assumed_cost + second.assumed_cost,
    )


class Meter:
    def __init__(self) -> None:
        self._used: dict[tuple[str, str], Usage] = {}
        self._lock = threading.Lock()

    def add(self, step: str, model: str, used: Usage) -> None:
        with self._lock:
            self._used[step, model] = total(self._used.get((step, model), Usage()), used)

    def by_step(self) -> list[StepUsage]:
        with self._lock:
            return [
                StepUsage(step=step, model=model, **used.model_dump())
                for (step, model), used in self._used.items()
            ]
