"""The spending cap. Each call reserves its worst case first, so calls under way cannot overshoot it."""

import threading

from memorybot.config import SETTINGS_FILE
from memorybot.errors import MemorybotError
from memorybot.records import Usage


class Budget:
    def __init__(self, max_cost: float, max_tokens: int) -> None:
        self.spent = Usage()
        self._known_cost = 0.0
        self._max_cost = max_cost
        self._max_tokens = max_tokens
        self._reserved: list[Usage] = []
        self._forfeited: list[Usage] = []
        self._changed = threading.Condition()

    def reserve(self, worst: Usage) -> None:
        with self._changed:
            while (cap := self._cap_passed_by(worst)) and self._reserved:
                self._changed.wait()
            if cap:
                raise MemorybotError(
                    f"The next model call could pass this run's cap ({cap}), so the run stopped.",
                    f"Replies so far are cached: run again to go on, or raise the cap in {SETTINGS_FILE}.",
                )
            self._reserved.append(worst)

    def settle(self, worst: Usage, used: Usage, unanswered: bool) -> None:
        """A call that timed out may have been billed in full, so its worst case goes on counting."""
        with self._changed:
            self._reserved.remove(worst)
            if unanswered:
                self._forfeited.append(worst)
            self.add(used)
            self._changed.notify_all()

    def add(self, used: Usage) -> None:
        with self._changed:
            spent = self.spent
            self._known_cost += used.cost or 0
            self.spent = Usage(
                calls=spent.calls + used.calls,
                cached=spent.cached + used.cached,
                input_tokens=spent.input_tokens + used.input_tokens,
                output_tokens=spent.output_tokens + used.output_tokens,
                cost=None if spent.cost is None or used.cost is None else self._known_cost,
            )

    def _cap_passed_by(self, worst: Usage) -> str | None:
        ahead = [*self._forfeited, *self._reserved, worst]
        if self._known_cost + sum(each.cost or 0 for each in ahead) > self._max_cost or not self._max_cost:
            return f"max_cost = {self._max_cost:g}"
        if sum(each.input_tokens + each.output_tokens for each in [self.spent, *ahead]) > self._max_tokens:
            return f"max_tokens = {self._max_tokens}"
        return None
