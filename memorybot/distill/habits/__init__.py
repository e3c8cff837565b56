"""Lessons from what agents did in several sessions, found by code whichever engine is in use."""

from collections.abc import Sequence
from datetime import datetime

from memorybot.knowledge.files import Files
from memorybot.records import Digest, Lesson


def find_habits(digests: Sequence[Digest], files: Files, until: datetime | None) -> list[Lesson]:
    return []
