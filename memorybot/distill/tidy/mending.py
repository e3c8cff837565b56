"""Asks a model how to correct text that names something stale, given the commit that broke it."""

from collections.abc import Sequence
from dataclasses import dataclass

from memorybot.assets import render
from memorybot.distill.model.reading import Reading
from memorybot.distill.tidy.replies import Correction, Corrections
from memorybot.distill.tidy.survey import STEP
from memorybot.llm.client import Client

# Each answer repeats its text, and the reply has a limit.
_MOST_AT_ONCE = 30


@dataclass(frozen=True)
class Fault:
    """`changes` are the parts of the commit that bear on it."""

    message: str
    commit: str
    changes: tuple[str, ...]


@dataclass(frozen=True)
class StaleText:
    file: str
    heading: str
    before: str
    text: str
    after: str
    faults: tuple[Fault, ...]


def corrections(client: Client, texts: Sequence[StaleText]) -> list[Correction | None]:
    """Return None for a text that got no answer."""
    reading = Reading(client, STEP, _prompt, Corrections, lambda text: text.file, most=_MOST_AT_ONCE)
    answers = reading.answers(texts, lambda reply: reply.answers, required=True)
    return [own[0] if own else None for own in answers]


def _prompt(texts: Sequence[StaleText]) -> str:
    commits: dict[str, dict[str, None]] = {}
    for fault in (fault for text in texts for fault in text.faults if fault.commit):
        commits.setdefault(fault.commit, {}).update(dict.fromkeys(fault.changes))
    return render("prompts/correct.j2", texts=texts, commits=commits, numbers=list(commits))
