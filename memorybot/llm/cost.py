"""Prices and the caps on spending. Each call reserves its worst case, so calls under way cannot pass a cap."""

import json
import threading
from dataclasses import dataclass

from pydantic import BaseModel

from memorybot.config import PRICE_VARIABLE, SETTINGS_FILE, Settings, cli_of
from memorybot.errors import MemorybotError
from memorybot.records import StepUsage, Usage


@dataclass(frozen=True)
class Price:
    """In US dollars for a million tokens."""

    input: float
    output: float

    def of(self, read: int, written: int) -> float:
        return (read * self.input + written * self.output) / 1e6


# Over nine in ten of the OpenAI, Anthropic and Gemini models that litellm lists cost no more.
ASSUMED = Price(15, 75)


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage
    reached_limit: bool = False


class CapReached(MemorybotError):  # noqa: N818 (a planned stop, and no fault)
    def __init__(self, cap: str, remedy: str) -> None:
        super().__init__(
            f"The next model call could pass this run's cap ({cap}), so the rest was not asked.", remedy
        )
        self.cap = cap


@dataclass(frozen=True)
class Allowance:
    """The `share` of each cap that a step may take the run to, and the calls that it must leave for later steps."""

    share: float = 1.0
    spare_calls: int = 0


WHOLE_ALLOWANCE = Allowance()


@dataclass(frozen=True)
class Reservation:
    step: str
    model: str
    tokens: int
    dollars: float


class Budget:
    """What a run has spent and reserved. Threads share one."""

    def __init__(self, settings: Settings) -> None:
        self.spent = Usage()
        self._by_step: dict[tuple[str, str], Usage] = {}
        self._settings = settings
        self._dollars = 0.0
        self._tokens = 0
        self._cli_calls = 0
        self._reserved: list[Reservation] = []
        self._highest_cost: dict[str, float] = {}
        self._forfeited_by: MemorybotError | None = None
        self._changed = threading.Condition()

    def by_step(self) -> list[StepUsage]:
        with self._changed:
            return [
                StepUsage(step=step, model=model, **used.model_dump())
                for (step, model), used in self._by_step.items()
            ]

    def reserve(self, step: str, model: str, worst: Usage, allowance: Allowance) -> Reservation:
        """Wait until a call's worst case fits beside those under way, or raise `CapReached` if it cannot."""
        with self._changed:
            while True:
                # A provider may report more than any price here foretells.
                dollars = max(charged(worst), self._highest_cost.get(model, 0))
                wanted = Reservation(step, model, worst.input_tokens + worst.output_tokens, dollars)
                cap = self._cap_passed_by(wanted, allowance)
                if not (self._reserved and (cap or self._awaits_first_cost(wanted))):
                    break
                self._changed.wait()
            if cap:
                raise CapReached(cap, self._remedy(cap, wanted, worst))
            self._cli_calls += cli_of(model) is not None
            self._reserved.append(wanted)
            return wanted

    def settle(self, reservation: Reservation, used: Usage) -> None:
        """Replace a reservation with what its call used, if it was made."""
        with self._changed:
            self._reserved.remove(reservation)
            if used.output_tokens:
                model = reservation.model
                self._highest_cost[model] = max(self._highest_cost.get(model, 0), charged(used))
            if used.calls:
                self.add(reservation.step, reservation.model, used)
            self._changed.notify_all()

    def forfeit(self, reservation: Reservation, failure: MemorybotError) -> Usage:
        """Return the usage to settle a call with whose use is unknown, as it may have been billed in full."""
        with self._changed:
            self._tokens += reservation.tokens
            self._forfeited_by = failure
        return Usage(calls=1, assumed_cost=reservation.dollars)

    def add(self, step: str, model: str, used: Usage) -> None:
        with self._changed:
            self._dollars += charged(used)
            self._tokens += used.input_tokens + used.output_tokens
            self.spent = _total(self.spent, used)
            self._by_step[step, model] = _total(self._by_step.get((step, model), Usage()), used)

    def _awaits_first_cost(self, wanted: Reservation) -> bool:
        """Return whether to wait until a reply has shown what a call costs. A "free" server may report one."""
        is_asked = any(call.model == wanted.model for call in self._reserved)
        is_subscription = cli_of(wanted.model) and not wanted.dollars
        return is_asked and not is_subscription and wanted.model not in self._highest_cost

    def _cap_passed_by(self, wanted: Reservation, allowance: Allowance) -> str | None:
        settings, ahead = self._settings, [*self._reserved, wanted]
        dollars, tokens = (allowance.share * cap for cap in (settings.max_cost, settings.max_tokens))
        if cli_of(wanted.model) and self._cli_calls >= settings.max_calls - allowance.spare_calls:
            return f"max_calls = {settings.max_calls}"
        if self._dollars + sum(call.dollars for call in ahead) > dollars or not settings.max_cost:
            return f"max_cost = {settings.max_cost:g}"
        if self._tokens + sum(call.tokens for call in ahead) > tokens:
            return f"max_tokens = {settings.max_tokens}"
        return None

    def _remedy(self, cap: str, wanted: Reservation, worst: Usage) -> str:
        remedy = (
            f"Replies so far are cached: run again to go on, or raise the cap in {SETTINGS_FILE}."
            if self.spent.calls
            else f"It leaves no room for one call: raise it in {SETTINGS_FILE}."
        )
        is_cost_cap = cap.startswith("max_cost") and self._settings.max_cost
        if is_cost_cap and worst.assumed_cost and not self.spent.cost:
            remedy += f" {explain_assumed_price(wanted.model)}"
        if self._forfeited_by:
            remedy += f" A call with no answer counts in full: {self._forfeited_by}"
        return remedy


def charged(usage: Usage) -> float:
    """Return the dollars that count against `max_cost`."""
    return (usage.cost or 0) + usage.assumed_cost


def most_input_tokens(prompt: str, schema: type[BaseModel]) -> int:
    """Estimate a request's tokens from above, at two bytes each, since some tokenizers are downloads."""
    return (len(prompt.encode()) + len(json.dumps(schema.model_json_schema()))) // 2


def tokens_or_estimate(tokens: int | None, text: str) -> int:
    """Return the reported tokens, or an estimate, so that a provider that reports none is still capped."""
    return tokens or len(text) // 4


def explain_assumed_price(model: str) -> str:
    if cli_of(model):
        return (
            f"{model} is not using a subscription, so its calls count against max_cost at an assumed price."
            " Sign it in to one, or set MEMORYBOT_MODEL to the provider's own name for the model."
        )
    return (
        f"{model} has no listed price, so ${ASSUMED.input:g} and ${ASSUMED.output:g} for a million tokens in and"
        f" out are assumed unless it reports a cost. Set {PRICE_VARIABLE} to its own, such as 3,15, or to 0 if"
        " it is free."
    )


def _total(first: Usage, second: Usage) -> Usage:
    return Usage(
        calls=first.calls + second.calls,
        cached=first.cached + second.cached,
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
        cost=None if first.cost is None or second.cost is None else first.cost + second.cost,
        assumed_cost=first.assumed_cost + second.assumed_cost,
    )
