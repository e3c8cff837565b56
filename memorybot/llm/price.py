"""What a call costs at a given price, and the price that is assumed when none is known."""

from dataclasses import dataclass

from memorybot.records import Usage


@dataclass(frozen=True)
class Price:
    """In US dollars for a million tokens."""

    input: float
    output: float

    def of(self, read: int, written: int) -> float:
        return (read * self.input + written * self.output) / 1e6


# Over nine in ten of the OpenAI, Anthropic and Gemini models that litellm lists cost no more.
ASSUMED = Price(15, 75)


def charged(usage: Usage) -> float:
    """What counts against `max_cost`."""
    return (usage.cost or 0) + usage.assumed_cost
