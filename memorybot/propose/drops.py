"""Why a lesson was left out, in words, with what most needs a person first."""

from memorybot.records import Dropped, DropReason
from memorybot.text import fingerprint

DROP_TITLES: dict[DropReason, str] = {
    "candidate": "Candidate",
    "contradicts": "Contradicts what is written, so settle it by hand",
    "disputed": "People disagree",
    "no_place": "No place for it in the file",
    "over_budget": "Over the token budget",
    "missing": "Names something that the repository does not have",
    "stale": "Stale, so correct it by hand",
    "declined": "The model judged it not worth a line",
    "personal": "About one person or one machine",
    "over_cap": "Over the cap",
    "private": "Known only from sessions or notes, and this repository is public",
    "covered": "Already written down",
    "rejected": "Rejected before",
    "superseded": "Reversed later",
    "abandoned": "From abandoned work",
    "waiting": "Waiting",
    "unclear": "Does not stand alone",
    "unsafe": "Not safe to write down",
    "unverified": "Not backed by its source",
}


def with_id(drop: Dropped) -> Dropped:
    """Give an id, the same in every run, to a lesson that was left out before it had one."""
    lesson = drop.lesson
    if lesson.id:
        return drop
    first = (quote.origin.id for quote in lesson.quotes[:1])
    return drop.but(lesson=lesson.but(id=fingerprint(*first, lesson.text, length=8)))
