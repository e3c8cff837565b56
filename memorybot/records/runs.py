"""What one run read, learned, proposed and spent."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime

from memorybot.records.lessons import Dropped, Evidence, Lesson
from memorybot.records.proposals import Proposal
from memorybot.records.record import Record
from memorybot.records.usage import StepUsage, Usage

# An "unfinished" run is at work, or was killed. One that was "overtaken" left publishing to another.
RunEnd = Literal["unfinished", "finished", "capped", "failed", "overtaken"]


class Counts(Record):
    """`sessions`, `pulls` and `notes` were looked at; `read` is what was new in them, by kind of evidence.

    Of that, `passed` got through triage, and `barren` then gave no lesson. `lessons` are new, or gained
    evidence. `proposals` and `dropped`, which is by reason, also count earlier lessons and cleanup.
    """

    sessions: int = 0
    pulls: int = 0
    notes: int = 0
    read: dict[str, int] = {}  # noqa: RUF012 (pydantic copies defaults)
    passed: int = 0
    barren: int = 0
    lessons: int = 0
    proposals: int = 0
    dropped: dict[str, int] = {}  # noqa: RUF012


class Funnel(Record):
    """All of a run that may hold someone's words. Erasing and size limits can leave less here than was counted.

    `passed` has excerpts, and `barren` the ids of some of those.
    """

    passed: tuple[Evidence, ...] = ()
    barren: tuple[str, ...] = ()
    lessons: tuple[Lesson, ...] = ()
    proposals: tuple[Proposal, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str = ""


class Run(Record):
    """`at` is when it really started, whatever `as_of` says. An old run has no `funnel`, nor has one in a list.

    Unless it `is_new`, its proposals were waiting on `branch` already.
    """

    id: str
    at: AwareDatetime
    engine: str
    end: RunEnd = "unfinished"
    is_job: bool = False
    dry_run: bool = False
    as_of: datetime | None = None
    counts: Counts = Counts()
    usage: Usage = Usage()
    steps: tuple[StepUsage, ...] = ()
    is_new: bool = False
    branch: str | None = None
    pull_url: str | None = None
    funnel: Funnel | None = None
