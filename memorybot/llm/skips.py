"""Questions that a model will not answer however often they are asked, and the warnings about them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from memorybot.text import count


class Unanswered(Enum):
    """Each value is a kind of failure, and is stored in the cache. What was `CAPPED` has not been asked."""

    DECLINED = "filtered"
    TOO_LONG = "too_long"
    MALFORMED = "junk"
    CAPPED = "capped"


_CAUSES = {
    Unanswered.DECLINED: "The model's content filter declined {}",
    Unanswered.TOO_LONG: "The model ran out of tokens on {}",
    Unanswered.MALFORMED: "The model kept replying in the wrong format to {}",
}


@dataclass(frozen=True)
class Skip:
    step: str
    why: Unanswered
    source: str


def describe_skips(skips: Sequence[Skip], name_sources: bool) -> list[str]:
    alike = Counter((each.step, each.why, each.source if name_sources else "") for each in skips)
    return [
        f"{_CAUSES[why].format(source or count(number, 'item'))}, so the {step} step went on without an answer."
        for (step, why, source), number in alike.items()
    ]
