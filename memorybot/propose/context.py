"""What every part of one run shares. A dry run's job writes nothing."""

from dataclasses import dataclass, field
from datetime import datetime

from memorybot.config import Settings
from memorybot.gather.sessions import Digests
from memorybot.git import Repository
from memorybot.llm.embeddings import Embedder
from memorybot.records import Base, Batch, Evidence, Lesson, Origin
from memorybot.store import Store


@dataclass
class Trace:
    """Filled in step by step, so that a run that stops can tell how far it came. `read` was new to the engine."""

    read: list[Origin] = field(default_factory=list)
    passed: list[Evidence] = field(default_factory=list)
    barren: list[Origin] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)
    unanswered: int = 0


@dataclass(frozen=True)
class RunContext:
    repository: Repository
    settings: Settings
    store: Store
    sources: Digests
    publishes: bool
    base: Base
    agents: list[str]
    target: str
    now: datetime
    dry_run: bool
    hides_private: bool = False
    embedder: Embedder | None = None
    trace: Trace = field(default_factory=Trace)

    def save(self, *batches: Batch) -> None:
        if not self.dry_run:
            self.store.memory.save_batches(batches)
