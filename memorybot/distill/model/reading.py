"""Has a model read items in batches, so that one item that gets no answer costs none of the others theirs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from memorybot.llm.client import Client, Reply, Step
from memorybot.llm.failure import ModelError
from memorybot.llm.skips import Unanswered
from memorybot.records import Evidence

Item = TypeVar("Item")

# So many single items that do not fit, with no answer to anything, show that the model is at fault.
_MOST_TOO_LONG = 8


def halves(items: Sequence[Item]) -> list[Sequence[Item]]:
    return [items[: len(items) // 2], items[len(items) // 2 :]]


@dataclass
class Reading(Generic[Item, Reply]):
    """`source` names an item in a warning. `shortened` is the least of it that is worth showing."""

    client: Client
    step: Step
    prompt: Callable[[Sequence[Item]], str]
    schema: type[Reply]
    source: Callable[[Item], str]
    shortened: Callable[[Item], Item] = lambda item: item
    _has_answer: bool = False
    _too_long: int = 0

    def replies(self, batches: Sequence[Sequence[Item]]) -> Iterator[tuple[Sequence[Item], Reply]]:
        """Each reply, with the items that its numbers point at. A batch that gets none is halved."""
        asked = [part for batch in batches for part in self._apart(batch)]
        replies = self.client.attempt(self.step, list(map(self.prompt, asked)), self.schema)
        self._has_answer |= not all(isinstance(each, Unanswered) for each in replies)
        for batch, reply in zip(asked, replies, strict=True):
            if not isinstance(reply, Unanswered):
                yield batch, reply
            elif len(batch) > 1:
                yield from self.replies(halves(batch))
            elif self.prompt(shorter := [self.shortened(batch[0])]) != self.prompt(batch):
                yield from self.replies([shorter])
            else:
                self._skip(batch[0], reply)

    def _apart(self, batch: Sequence[Item]) -> list[Sequence[Item]]:
        """A new batch goes without the items that got no answer before. An old one follows the cache."""
        client, step, schema = self.client, self.step, self.schema
        prompt = self.prompt(batch)
        if client.is_answered(step, prompt, schema) or client.is_unanswered(step, prompt, schema):
            return [batch]
        alone = [each for each in batch if client.is_unanswered(step, self.prompt([each]), schema)]
        rest = [each for each in batch if each not in alone]
        return [part for part in (rest, *([each] for each in alone)) if part]

    def _skip(self, item: Item, why: Unanswered) -> None:
        self._too_long += why is Unanswered.TOO_LONG
        if self._too_long >= _MOST_TOO_LONG and not self._has_answer:
            raise ModelError(
                "refused",
                f"The model ran out of tokens on every request of the {self.step.name} step, however small.",
                "Choose a model that reasons less, or has a larger context. These replies are cached, so a"
                " server that you have changed needs a new name for its model.",
            )
        self.client.skip(self.step, why, self.source(item))


def read_evidence(
    client: Client,
    step: Step,
    batches: Sequence[Sequence[Evidence]],
    prompt: Callable[[Sequence[Evidence]], str],
    schema: type[Reply],
) -> Iterator[tuple[Sequence[Evidence], Reply]]:
    """A message that was declined is shown again as the next one's `earlier` text, which can go."""
    reading = Reading(
        client, step, prompt, schema, lambda item: item.origin.source, lambda item: item.but(earlier="")
    )
    return reading.replies(batches)
