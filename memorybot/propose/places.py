"""Which file a lesson belongs in, and who loads what is written where."""

from collections.abc import Sequence

from memorybot.knowledge.files import Files
from memorybot.knowledge.markdown import Document
from memorybot.propose.placement import fitting_sections
from memorybot.records import Lesson, Passage


class Places:
    """`target` is the root instruction file, and `agents` has the agent of each session."""

    def __init__(self, files: Files, target: str, agents: Sequence[str]) -> None:
        self.files = files
        self.target = target

    def file_for(self, lesson: Lesson) -> str:
        return self.target

    def headings(self, lesson: Lesson) -> list[str]:
        """Those of its file that it could stand under."""
        document = Document(self.files.read(self.file_for(lesson)) or b"")
        return [section.path for section in fitting_sections(document)]

    def applies(self, passage: Passage, lesson: Lesson) -> bool:
        """False if the passage speaks only for a part of the repository that the lesson goes beyond."""
        return True

    def is_instruction_file(self, file: str) -> bool:
        """Whether agents load it by themselves, always or at need, and memorybot may edit it."""
        return file == self.target
